//! Policies that change while the server runs.

use serde_json::{Value, json};
use stile_tests::objects::{builtin, create, documents, pod};
use stile_tests::{Server, hostile, wait_until};

/// Denies every Pod, and names `label` in the message.
fn requiring(name: &str, label: &str) -> Value {
    builtin(name, "required-metadata", json!({"labels": {label: null}}))
}

/// Returns once the log has `sign` one more time.
fn change(server: &Server, file: &str, content: impl AsRef<[u8]>, sign: &str) {
    let count = || server.log().matches(sign).count();
    let before = count();
    server.workspace.write(file, content);
    wait_until(sign, || count() > before);
}

fn apply(server: &Server, policies: &[Value]) {
    change(server, "config.yaml", documents(policies), "updated the policies");
}

#[test]
fn a_change_takes_effect_whole_with_no_failed_request() {
    let server = Server::start(&documents(&[requiring("a", "before-a"), requiring("b", "before-b")]));
    server.workspace.write("config.yaml", documents(&[requiring("a", "after-a"), requiring("c", "after-c")]));
    let review = create(&pod("web"));
    wait_until("the new policies", || {
        assert!(server.get("/readyz").status().is_success());
        let message = server.validate(&review).response["status"]["message"].to_string();
        let seen = ["before-a", "before-b", "after-a", "after-c"].map(|label| message.contains(label));
        assert!(seen == [true, true, false, false] || seen == [false, false, true, true], "{message}");
        seen[2]
    });
}

#[test]
fn a_broken_update_keeps_the_last_good_version() {
    let server = Server::start(&documents(&[requiring("a", "first")]));
    let review = create(&pod("web"));

    change(&server, "config.yaml", "spec: [unclosed", "keeping the last good configuration");
    server.validate(&review).expect_denied(&["first"]);

    apply(&server, &[builtin("a", "required-metadata", json!({"lables": {}})), requiring("b", "second")]);
    server.validate(&review).expect_denied(&["first", "second"]);
    assert!(server.log().contains("keeps its last good version"));
}

#[test]
fn a_mistake_in_a_new_policy_blocks_nothing() {
    let server = Server::start(&documents(&[requiring("a", "app")]));
    apply(&server, &[requiring("a", "app"), builtin("typo", "pod-securty", json!({}))]);
    server.validate(&create(&pod("web"))).expect_allowed();
    assert!(server.log().contains("it is not applied"));
}

#[test]
fn a_module_that_is_a_file_is_followed_too() {
    let policy = hostile::policy_for("web", "counter", "validate", "countCalls");
    let server = Server::builder().file(hostile::FILE, "junk").config(&policy.to_string()).start();
    let review = create(&pod("web"));
    server.validate(&review).expect_denied(&["not WebAssembly"]);
    for module in [hostile::MODULE, b"junk again"] {
        change(&server, hostile::FILE, module, "updated the policies");
        server.validate(&review).expect_denied(&["call number 1."]);
    }
}

#[test]
fn the_log_can_be_json() {
    let server = Server::builder().args(["--log-format", "json"]).start();
    wait_until("the line that says ready", || server.log().ends_with("\"policies\":2}\n"));
    let lines: Vec<Value> = server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines
            .iter()
            .all(|line| line["level"] == "INFO" && line["timestamp"].is_string() && line["message"].is_string())
    );
}
