use serde_json::json;
use stile_tests::Server;

use super::modules::{GO, JS, PYTHON, RUST, allowed};
use crate::updates::fleet;

fn never_gets_worse(module: &[u8]) {
    let config = fleet::config(json!({"module": "./policy.wasm", "capabilities": allowed()}));
    fleet::never_gets_worse(&Server::builder().config(&config).file("policy.wasm", module).start());
}

#[test]
fn under_rust_no_run_of_updates_makes_an_object_worse() {
    never_gets_worse(&RUST);
}

#[test]
fn under_python_no_run_of_updates_makes_an_object_worse() {
    never_gets_worse(&PYTHON);
}

#[test]
fn under_js_no_run_of_updates_makes_an_object_worse() {
    never_gets_worse(&JS);
}

#[test]
fn under_go_no_run_of_updates_makes_an_object_worse() {
    never_gets_worse(&GO);
}
