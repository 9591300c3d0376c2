//! Policies that change while the server runs.

use std::io::Write;

use serde_json::{Value, json};
use stile_tests::objects::{bare, builtin, create, documents, ingress, merged, pod, policy, with_request, with_spec};
use stile_tests::registry_mock::{Behaviour, MockRegistry};
use stile_tests::{Server, assert_mentions, hostile, wait_until};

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

fn serving_folder(files: &[(&str, &[Value])]) -> Server {
    let files = files.iter().map(|(name, resources)| (format!("policies/{name}"), documents(*resources)));
    files.fold(Server::builder(), |server, (name, text)| server.file(&name, text)).args(["-c", "policies"]).start()
}

fn verdict(server: &Server) -> String {
    server.validate(&create(&pod("web"))).message
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_is_not_read_while_its_writer_pauses() {
    let server = Server::start(&documents(&[requiring("a", "first"), requiring("b", "second")]));
    let mut file = std::fs::File::create(server.workspace.path("config.yaml")).unwrap();
    file.write_all(documents(&[requiring("a", "first")]).as_bytes()).unwrap();
    wait_until("the pause to be seen", || server.log().contains("waiting for config.yaml to be closed"));
    assert_mentions(&verdict(&server), &["first", "second"]);

    file.write_all(documents(&[requiring("b", "third")]).as_bytes()).unwrap();
    drop(file);
    wait_until("the whole file", || verdict(&server).contains("third"));
    assert!(!server.log().contains("removed"), "{}", server.log());
}

#[test]
fn an_emptied_file_keeps_its_policies_until_it_is_deleted() {
    let held = [requiring("b", "second"), requiring("c", "third")];
    let server = serving_folder(&[("a.yaml", &[requiring("a", "first")]), ("b.yaml", &held)]);
    for nothing in ["", "# Generated. Do not edit.\n---\n"] {
        change(&server, "policies/b.yaml", nothing, "policies/b.yaml is empty");
        assert_mentions(&verdict(&server), &["first", "second", "third"]);
    }

    // Other files are still followed, and may take a policy over.
    server.workspace.write("policies/a.yaml", documents(&[requiring("a", "changed"), requiring("c", "moved")]));
    wait_until("the change", || verdict(&server).contains("changed"));
    assert_mentions(&verdict(&server), &["second", "moved"]);

    std::fs::remove_file(server.workspace.path("policies/b.yaml")).unwrap();
    wait_until("the log to name it", || server.log().contains("removed the policy b\n"));
    assert!(!verdict(&server).contains("second"));
    assert_eq!(server.log().matches("removed the policy").count(), 1);
}

#[test]
fn an_emptied_file_ends_its_exemptions() {
    let spec = json!({
        "policies": [{"name": "a"}], "namespaces": ["default"], "owner": "sre", "reason": "legacy", "expires": "never",
    });
    let exemption = json!({"apiVersion": "stile.dev/v1", "kind": "Exemption", "metadata": {"name": "e"}, "spec": spec});
    let server = serving_folder(&[("a.yaml", &[requiring("a", "first")]), ("e.yaml", &[exemption])]);
    server.validate(&create(&pod("web"))).expect_allowed();
    server.workspace.write("policies/e.yaml", "");
    wait_until("the Exemption to end", || verdict(&server).contains("first"));
}

#[test]
fn an_emptied_context_file_keeps_its_objects_and_an_empty_list_does_not() {
    let lookup = json!({"capabilities": {"lookup": ["networking.k8s.io/Ingress"]}});
    let hosts = with_spec(builtin("hosts", "unique-ingress-host", json!({})), lookup);
    let server = Server::builder().config(&hosts.to_string()).args(["--context", "context.yaml"]);
    let server = server.file("context.yaml", ingress("old", "shop.test").to_string()).start();
    let rival = create(&ingress("rival", "shop.test"));
    change(&server, "context.yaml", "", "updated the policies");
    server.validate(&rival).expect_denied(&["default/old"]);
    server.workspace.write("context.yaml", "{apiVersion: v1, kind: List, items: []}");
    wait_until("the host to be free", || server.validate(&rival).allowed);
}

#[test]
fn what_could_not_be_read_is_tried_again() {
    let server = Server::start(&documents(&[requiring("a", "first")]));
    let registry = MockRegistry::start(hostile::MODULE, Behaviour::Fails(404));
    let signed = json!({"module": registry.reference(), "mode": "audit", "verify": {"keys": ["late.pub"]}});
    let resources = [requiring("a", "second"), policy("signed", signed)];
    change(&server, "config.yaml", documents(&resources), "keeping the last good configuration");
    assert_mentions(&verdict(&server), &["first"]);
    server.workspace.write("late.pub", "-----BEGIN PUBLIC KEY-----\n");
    wait_until("the change", || verdict(&server).contains("second"));
}

#[test]
fn a_rename_with_a_mistake_keeps_the_old_policy_until_it_is_mended() {
    let server = Server::start(&documents(&[requiring("old", "first")]));
    let misspelt = |name| builtin(name, "required-metadata", json!({"lables": {}}));
    for name in ["new", "newer"] {
        apply(&server, &[misspelt(name)]);
        assert_mentions(&verdict(&server), &["old/labels"]);
        assert_mentions(&server.log(), &[&format!("keeping the policy old, which {name} may replace")]);
    }
    apply(&server, &[with_spec(misspelt("newer"), json!({"mode": "audit"}))]);
    server.validate(&create(&pod("web"))).expect_allowed();
    assert!(!server.log().contains("removed the policy old"));

    apply(&server, &[requiring("newer", "second")]);
    assert!(verdict(&server).contains("second") && !verdict(&server).contains("first"));
    assert_mentions(&server.log(), &["removed the policy old\n"]);

    // In two steps: a copy, and then the original goes.
    apply(&server, &[requiring("newer", "second"), misspelt("newest")]);
    apply(&server, &[misspelt("newest")]);
    assert_mentions(&verdict(&server), &["newer/labels"]);
    apply(&server, &[requiring("newer", "third")]);
    assert_eq!(verdict(&server).matches("newer/labels").count(), 1);
}

/// Each change of scope must let the Pod in, and undoing it must not.
fn assert_follows_its_scope(server: &Server, policy: &Value, more: &[Value]) {
    let is_allowed = || {
        let answer = server.post("/validate", create(&pod("web")).to_string()).text().unwrap();
        answer.contains(r#""allowed":true"#)
    };
    let changes = [
        json!({"mode": "audit"}),
        json!({"modeOverrides": [{"namespaces": ["default"], "mode": "warn"}]}),
        json!({"match": {"excludeNamespaces": ["default"]}}),
        json!({"match": {"conditions": [{"name": "others", "expression": "object.metadata.name != 'web'"}]}}),
    ];
    for change in changes.iter().chain(more) {
        server.workspace.write("config.yaml", with_spec(policy.clone(), change.clone()).to_string());
        wait_until(&format!("{change} to take effect"), is_allowed);
        server.workspace.write("config.yaml", policy.to_string());
        wait_until(&format!("{change} to be undone"), || !is_allowed());
    }
}

#[test]
fn a_last_good_version_follows_its_scope() {
    let broken = with_spec(requiring("a", "first"), json!({"module": "junk.wasm"}));
    let server = Server::builder().file("junk.wasm", "junk").config(&requiring("a", "first").to_string()).start();
    change(&server, "config.yaml", broken.to_string(), "it keeps its last good version");
    assert_follows_its_scope(&server, &broken, &[]);
    assert_mentions(&verdict(&server), &["first"]);
}

#[test]
fn a_policy_that_never_loaded_follows_its_scope() {
    let broken = policy("a", json!({"module": "junk.wasm"}));
    let server = Server::builder().file("junk.wasm", "junk").config(&broken.to_string()).start();
    assert_follows_its_scope(&server, &broken, &[json!({"onError": "allow"})]);
}

#[test]
fn a_stalled_pull_holds_up_no_change_of_scope() {
    let registry = MockRegistry::start(hostile::MODULE, Behaviour::StallsBlob);
    let stalled = with_spec(requiring("a", "first"), json!({"module": registry.reference()}));
    let running = Server::start(&requiring("a", "first").to_string());
    let starting = Server::builder().config(&stalled.to_string()).listen();
    for server in [running, starting] {
        server.workspace.write("config.yaml", with_spec(stalled.clone(), json!({"mode": "warn"})).to_string());
        wait_until("the mode", || {
            let answer = server.post("/validate", create(&pod("web")).to_string()).text().unwrap();
            answer.contains(r#""allowed":true"#)
        });
        assert!(!server.log().contains("cannot load"), "it waited for the pull:\n{}", server.log());
    }
}

#[test]
fn a_policy_that_never_loaded_leaves_nodes_and_stile_alone() {
    let broken = |kinds: Value| policy("a", json!({"module": "junk.wasm", "match": {"kinds": kinds}}));
    let server = Server::builder().file("junk.wasm", "junk").config(&broken(json!([])).to_string()).start();
    let of = |version: &str, kind: &str, name: &str| {
        create(&json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}}))
    };
    let by_node = |review| with_request(review, json!({"userInfo": {"username": "n", "groups": ["system:nodes"]}}));
    let crd = |name| of("apiextensions.k8s.io/v1", "CustomResourceDefinition", name);
    let binding = |name| of("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", name);
    let secret = |r#type: &str| create(&merged(bare("Secret", "shop", "release"), json!({"type": r#type})));
    let always = [
        crd("exemptions.stile.dev"),
        binding("stile"),
        by_node(of("v1", "Node", "worker")),
        by_node(of("certificates.k8s.io/v1", "CertificateSigningRequest", "worker")),
    ];
    let unless_named = [of("v1", "Node", "worker"), of("stile.dev/v1", "Exemption", "e"), secret("helm.sh/release.v1")];
    let never = [crd("a.not.stile.dev"), binding("stile-admins"), secret("Opaque"), by_node(create(&pod("mirror")))];
    for review in always.iter().chain(&unless_named) {
        assert_mentions(&server.admit(review).expect_allowed().warnings.join("\n"), &["not loaded"]);
    }
    never.iter().for_each(|review| _ = server.admit(review).expect_denied(&["not loaded"]));

    apply(&server, &[broken(json!(["*", "Node", "Secret", "stile.dev/*", "ClusterRoleBinding"]))]);
    always.iter().for_each(|review| _ = server.admit(review).expect_allowed());
    unless_named.iter().for_each(|review| _ = server.admit(review).expect_denied(&["not loaded"]));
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
