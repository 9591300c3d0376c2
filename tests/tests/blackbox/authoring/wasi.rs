use serde_json::json;
use stile_tests::objects::{create, merged, pod};
use stile_tests::{Project, wait_until};

use super::modules::{GO, PYTHON, serve};

#[test]
fn a_guest_has_stdio_clocks_and_randomness_and_nothing_else() {
    let server = serve(&PYTHON);
    let attempt = |action| server.mutate(&create(&pod(action)));
    let saw = |action| attempt(action).expect_allowed().object["metadata"]["annotations"]["saw"].take();

    assert_eq!(saw("print"), "1");
    wait_until("stdio in the log", || ["said on stdout", "said on stderr"].iter().all(|s| server.log().contains(s)));
    assert_eq!(saw("clock"), "True");
    assert_ne!(saw("random"), saw("random"));
    let refused = [
        ("sleep", "time limit"),
        ("file", "FileNotFoundError"),
        ("socket", "PermissionError"),
        ("udp", "PermissionError"),
    ];
    for (action, denial) in refused {
        // After quick evaluations, the next starts on the request's thread, where it must not block.
        (0..3).for_each(|_| assert_eq!(saw("count"), "1"));
        attempt(action).expect_denied(&[denial]);
    }
}

#[test]
fn a_go_guest_has_output_clocks_and_goroutines_and_no_files() {
    let server = serve(&GO);
    let attempt = |action| server.mutate(&create(&pod(action)));
    let saw = |action| attempt(action).expect_allowed().object["metadata"]["annotations"]["saw"].take();

    attempt("print").expect_allowed();
    wait_until("stdio in the log", || ["said on stdout", "säid on stderr"].iter().all(|s| server.log().contains(s)));
    assert_eq!(saw("clock"), "0s 1h0m0s");
    assert_eq!(saw("file"), "true");
    assert_eq!(saw("collect"), "400");
    attempt("panic").expect_denied(&["panic at probe.go:", "nil map"]);
    attempt("deadlock").expect_denied(&["it trapped", "deadlock"]);
}

#[test]
fn an_unknown_import_traps_only_when_it_is_called() {
    const BINDINGS: &str = r#"wit_bindgen::generate!({
        inline: "package test:extra; interface outside { reach: func(); } world extra { import outside; }",
    });"#;
    let project = Project::new("rust", false);
    let sdk = std::fs::read_to_string(project.path(".stile/sdk/rust/Cargo.toml")).unwrap();
    let dependency = sdk.lines().find(|line| line.starts_with("wit-bindgen")).unwrap();
    project.edit("Cargo.toml", |text| text.replace("[dependencies]", &format!("[dependencies]\n{dependency}")));
    project.edit("src/lib.rs", |text| {
        text.replace("review.violation(", "test::extra::outside::reach(); review.violation(") + BINDINGS
    });

    let server = serve(&project.build());
    server.validate(&create(&pod("web"))).expect_denied(&["reach in test:extra/outside", "does not offer"]);
    server.validate(&create(&merged(pod("web"), json!({"metadata": {"labels": {"a.io/b": "shop"}}})))).expect_allowed();
}
