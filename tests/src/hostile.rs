//! The policy in `tests/policies/hostile`, which misbehaves on demand.

use serde_json::{Value, json};

use crate::objects::{documents, policy};
use crate::{Server, ServerBuilder};

pub const MODULE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/hostile.wasm"));

/// Where [`policy_for`] expects the module: beside the configuration.
pub const FILE: &str = "hostile.wasm";

/// A policy called `name` that shows `behaviour` in the hook `during`, to Pods labelled `app: <app>`.
pub fn policy_for(app: &str, name: &str, during: &str, behaviour: impl Into<Value>) -> Value {
    let spec = json!({
        "module": format!("./{FILE}"),
        "settings": {"during": during, "behaviour": behaviour.into()},
        "match": {"objectSelector": {"matchLabels": {"app": app}}},
    });
    policy(name, spec)
}

/// The behaviour of putting `value` at the place that `keys` lead to.
pub fn set(keys: &[&str], value: impl Into<Value>) -> Value {
    json!({"set": {"keys": keys, "value": value.into()}})
}

/// A server with these resources and the module beside them.
pub fn server(resources: &[Value]) -> ServerBuilder {
    Server::builder().file(FILE, MODULE).config(&documents(resources))
}
