//! Modules that no SDK would make, and caches that are not as Stile left them.

mod cache;
mod guest;
mod loading;
mod runtimes;
mod time;
mod warm;
mod warm_components;

use serde_json::{Value, json};
use stile_tests::objects::{documents, merged, pod, policy};
use stile_tests::{Output, Workspace};

/// Checks a Pod against one policy with this module.
fn check(module: &[u8], spec: Value) -> Output {
    let workspace = Workspace::new();
    workspace.write("policy.wasm", module);
    workspace.write("config.yaml", documents([&policy("odd", merged(json!({"module": "./policy.wasm"}), spec))]));
    workspace.stile(&["check", "-c", "config.yaml", "-"]).stdin(documents([&pod("web")])).run()
}
