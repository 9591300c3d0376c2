//! The `reconcile` hook, through the real components of the Go, Python and JavaScript SDKs.

use stile_tests::{Workspace, assert_mentions};

use super::modules::{GO, JS, PYTHON};

fn reconciles(module: &[u8]) {
    let workspace = Workspace::new();
    workspace.write("writes.test.yaml", include_str!("writes.test.yaml"));
    workspace.write("policy.wasm", module);
    assert_mentions(&workspace.stile(&["test"]).run().expect_code(0).stdout, &["2 passed"]);
}

#[test]
fn python_reconciles() {
    reconciles(&PYTHON);
}

#[test]
fn js_reconciles() {
    reconciles(&JS);
}

#[test]
fn go_reconciles() {
    reconciles(&GO);
}
