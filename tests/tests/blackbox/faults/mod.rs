//! Kinds of fault that admission controllers are prone to.

mod patches;
mod requests;
mod values;

use serde_json::{Value, json};
use stile_tests::Server;
use stile_tests::objects::{builtin, container, documents};

fn serve(policies: &[Value]) -> Server {
    Server::start(&documents(policies))
}

fn baseline() -> Value {
    builtin("baseline", "pod-security", json!({"level": "baseline"}))
}

fn sidecar() -> Value {
    builtin("sidecar", "inject-sidecar", json!({"containers": [container("proxy", "registry.example.com/proxy:2")]}))
}

fn defaults() -> Value {
    builtin("defaults", "secure-defaults", json!({}))
}
