//! Images and quantities are compared by what they mean.

use serde_json::{Value, json};
use stile_tests::objects::{builtin, create, documents, pod_with_container};
use stile_tests::{Server, Workspace};

use super::serve;

const DIGEST: &str = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

fn running(image: &str) -> Value {
    create(&pod_with_container("web", json!({"image": image})))
}

#[track_caller]
fn assert_verdicts(server: &Server, allowed: &[&str], denied: &[&str]) {
    for image in allowed {
        server.validate(&running(image)).expect_allowed();
    }
    for image in denied {
        server.validate(&running(image)).expect_denied(&["images", "image"]);
    }
}

#[test]
fn an_allowed_prefix_matches_whole_segments() {
    let server = serve(&[builtin("images", "allowed-images", json!({"allow": ["example.com/team"]}))]);
    assert_verdicts(&server, &["example.com/team/a"], &["example.com/team-x/a", "example.com.other.test/team/a"]);
}

#[test]
fn all_spellings_of_a_docker_hub_repository_are_one() {
    let spellings = ["nginx", "docker.io/nginx", "index.docker.io/library/nginx"];
    for prefix in spellings {
        let server = serve(&[builtin("images", "allowed-images", json!({"allow": [prefix]}))]);
        assert_verdicts(&server, &spellings, &["nginx-other", "example.com/nginx"]);
    }
}

#[test]
fn a_registrys_port_is_not_a_tag() {
    let server = serve(&[builtin("images", "allowed-images", json!({"forbidLatest": true}))]);
    assert_verdicts(&server, &["host:5000/app:1", &format!("host:5000/app:1@{DIGEST}")], &["host:5000/app"]);
}

#[test]
fn a_rewrite_keeps_tag_and_digest() {
    let rules = json!([{"from": "host:5000", "to": "mirror.example.com:8443/cache"}]);
    let server = serve(&[builtin("mirror", "rewrite-images", json!({"rules": rules}))]);
    for rest in ["app", "app:1", &format!("app@{DIGEST}"), &format!("app:1@{DIGEST}")] {
        let answer = server.mutate(&running(&format!("host:5000/{rest}"))).expect_allowed();
        assert_eq!(answer.object["spec"]["containers"][0]["image"], format!("mirror.example.com:8443/cache/{rest}"));
    }
}

#[test]
fn quantities_are_compared_exactly_however_they_are_written() {
    let maximum = json!({"cpu": 0.5, "memory": "1.5Gi", "ephemeral-storage": "1e3"});
    // As YAML, so that some are bare numbers.
    let cases = [
        ("cpu: 0.5", true),
        ("cpu: '0.5'", true),
        ("cpu: 500m", true),
        ("cpu: 501m", false),
        ("cpu: 1", false),
        ("memory: 1536Mi", true),
        ("memory: 1610612736", true),
        ("memory: 1610612737", false),
        ("memory: 1.6G", true),
        ("memory: 1.6Gi", false),
        ("ephemeral-storage: 1k", true),
        ("ephemeral-storage: 1e3", true),
        ("ephemeral-storage: 1Ki", false),
    ];
    let workspace = Workspace::new();
    workspace.write("config.yaml", documents([&builtin("limits", "resource-limits", json!({"max": maximum}))]));
    let manifests = cases.map(|(limit, _)| {
        let others = ["cpu: 1m", "memory: 1", "ephemeral-storage: 1"];
        let limits = others.map(|other| if other[..3] == limit[..3] { limit } else { other }).join(", ");
        let container = format!("{{name: app, image: app, resources: {{limits: {{{limits}}}}}}}");
        format!("---\napiVersion: v1\nkind: Pod\nmetadata: {{name: web}}\nspec: {{containers: [{container}]}}\n")
    });
    let output =
        workspace.stile(&["check", "-c", "config.yaml", "--output", "json", "-"]).stdin(manifests.concat()).run();
    let results = output.expect_code(1).results();
    assert_eq!(results.len(), cases.len());
    for ((limit, allowed), result) in cases.into_iter().zip(results) {
        assert_eq!(result["allowed"], allowed, "{limit}: {result}");
        assert_eq!(result["errors"], json!([]), "{limit}");
    }
}
