use serde_json::{Value, json};
use stile_tests::cosign::{Cosign, Format};
use stile_tests::objects::{create, documents, merged, pod, pod_with_container, policy};
use stile_tests::registry::Registry;
use stile_tests::{Project, Server, Workspace, wait_until};

use super::modules::{GO, JS, PYTHON, RUST, allowed, built_and_tested, serve};

fn labelled(value: Value) -> Value {
    create(&merged(pod("adds"), json!({"metadata": {"labels": {"a.io/b": value}}})))
}

/// The last two of the tutorial's five commands, and the policy served from the registry.
fn is_published_signed_and_served(module: &[u8]) {
    let (workspace, registry) = (Workspace::new(), Registry::start());
    workspace.write("policy.wasm", module);
    let (login, authority) = (registry.docker_config(), registry.ca_file());
    let reference = format!("oci://{}/label:0.1.0", registry.address());
    let push = workspace.stile(&["push", "policy.wasm", &reference]);
    push.env("DOCKER_CONFIG", &login).env("SSL_CERT_FILE", &authority).run().expect_code(0);
    let cosign = Cosign::generate().env("DOCKER_CONFIG", &login).env("SSL_CERT_FILE", &authority);
    cosign.sign(&reference, Format::Bundle);

    let spec = json!({"module": reference, "settings": {"label": "a.io/b"}, "verify": {"keys": [cosign.public_key()]}});
    let spec = merged(spec, json!({"capabilities": allowed()}));
    let builder = Server::builder().config(&documents([&policy("label", spec)]));
    let server = builder.env("DOCKER_CONFIG", &login).env("SSL_CERT_FILE", &authority).start();
    server.validate(&create(&pod("web"))).expect_denied(&["add the label a.io/b"]);
    server.validate(&labelled(json!("shop"))).expect_allowed();
}

fn adds_the_label(server: &Server) {
    assert_eq!(server.mutate(&create(&pod("adds"))).object["metadata"]["labels"]["a.io/b"], "unknown");
    server.mutate(&labelled(json!("shop"))).expect_unchanged();
    server.mutate(&labelled(json!(7))).expect_denied(&["a string"]);
}

fn reads_values_edits_lists_and_logs(server: &Server) {
    let fields = json!({"name": "app", "image": "nginx", "tty": true, "resources": {"limits": {"cpu": 0.1}}});
    let object = server.mutate(&create(&pod_with_container("sdk", fields))).expect_allowed().object;
    assert_eq!(object["metadata"]["annotations"]["saw"], "300m official");
    let added = |name| json!({"name": name, "image": "docker.io/library/nginx"});
    let containers = &object["spec"]["containers"];
    assert_eq!([&containers[0], &containers[2]], [&added("before"), &added("after")]);
    assert_eq!(containers[1].get("tty"), None);
    wait_until("the policy's line in the log", || server.log().contains("said through the SDK"));
}

#[test]
fn rust_is_published_signed_and_served() {
    is_published_signed_and_served(&RUST);
}

#[test]
fn python_is_published_signed_and_served() {
    is_published_signed_and_served(&PYTHON);
}

#[test]
fn js_is_published_signed_and_served() {
    is_published_signed_and_served(&JS);
}

#[test]
fn rust_mutates() {
    adds_the_label(&serve(&built_and_tested(&Project::new("rust", true))));
}

#[test]
fn python_mutates() {
    let server = serve(&PYTHON);
    adds_the_label(&server);
    reads_values_edits_lists_and_logs(&server);
}

#[test]
fn js_mutates() {
    let server = serve(&JS);
    adds_the_label(&server);
    reads_values_edits_lists_and_logs(&server);
}

#[test]
fn go_mutates() {
    let server = serve(&GO);
    adds_the_label(&server);
    reads_values_edits_lists_and_logs(&server);
}
