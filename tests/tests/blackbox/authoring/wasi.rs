use serde_json::json;
use stile_tests::objects::{create, documents, pod, policy};
use stile_tests::{Project, Server, wait_until};

#[test]
fn a_guest_has_stdio_clocks_and_randomness_and_nothing_else() {
    let project = Project::new("python", false);
    std::fs::write(project.path("policy.py"), include_str!("probe.py")).unwrap();
    let config = documents([&policy("probe", json!({"module": "./policy.wasm"}))]);
    let server = Server::builder().config(&config).file("policy.wasm", project.build()).start();
    let attempt = |action| server.validate(&create(&pod(action)));

    attempt("print").expect_denied(&["saw 1."]);
    wait_until("stdio in the log", || ["said on stdout", "said on stderr"].iter().all(|s| server.log().contains(s)));
    attempt("clock").expect_denied(&["saw True."]);
    let random = || attempt("random").expect_denied(&["saw "]).response["status"]["message"].clone();
    assert_ne!(random(), random());
    attempt("sleep").expect_denied(&["time limit"]);
    attempt("file").expect_denied(&["FileNotFoundError"]);
    attempt("socket").expect_denied(&["PermissionError"]);
    attempt("count").expect_denied(&["saw 1."]);
}
