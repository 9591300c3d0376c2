use serde_json::{Value, json};
use stile_tests::cosign::{Cosign, Format};
use stile_tests::objects::{create, documents, merged, pod, pod_with_container};
use stile_tests::registry::Registry;
use stile_tests::{Server, Workspace, assert_mentions};

use super::modules::{GO, JS, PYTHON, server_for};

fn saw(server: &Server, pod: &Value) -> String {
    let object = server.mutate(&create(pod)).expect_allowed().object;
    object["metadata"]["annotations"]["saw"].as_str().expect("the probe's annotation").to_owned()
}

fn looks_up(module: &[u8]) {
    let map = |namespace: &str, name: &str, tier: &str, value: &str| {
        let metadata = json!({"name": name, "namespace": namespace, "labels": {"tier": tier}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": value}})
    };
    let context = [
        map("shop", "b", "gold", "yes"),
        map("shop", "a", "gold", "yes"),
        map("shop", "other-value", "gold", "no"),
        map("shop", "other-label", "iron", "yes"),
        map("bank", "other-namespace", "gold", "yes"),
    ];
    let server = server_for(module).file("maps.yaml", documents(&context)).args(["--context", "maps.yaml"]).start();
    assert_eq!(saw(&server, &pod("lookup")), "a:1 b:1");
}

/// The module itself stands in for an image.
fn verifies_images(module: &[u8]) {
    let (workspace, mut registry) = (Workspace::new(), Registry::start());
    let (login, ca, image) = (registry.docker_config(), registry.ca_file(), format!("{}/app:1", registry.address()));
    workspace.write("app.wasm", stile_tests::hostile::MODULE);
    let push = workspace.stile(&["push", "app.wasm", &format!("oci://{image}")]);
    let pushed = push.env("DOCKER_CONFIG", &login).env("SSL_CERT_FILE", &ca).run().expect_code(0).stdout;
    let cosign = Cosign::generate().env("DOCKER_CONFIG", &login).env("SSL_CERT_FILE", &ca);
    let key = std::fs::read_to_string(cosign.public_key()).unwrap();
    let running = |image: &str| {
        merged(
            pod_with_container("verify", json!({"image": image})),
            json!({"metadata": {"annotations": {"key": key}}}),
        )
    };
    let server = server_for(module).env("DOCKER_CONFIG", &login).env("SSL_CERT_FILE", &ca).start();

    assert_mentions(&saw(&server, &running(&image)), &["refused: ", "unsigned"]);
    cosign.sign(&image, Format::Bundle);
    assert_eq!(Some(&*saw(&server, &running(&image))), pushed.trim().split('@').nth(1));
    registry.stop();
    server.mutate(&create(&running(&format!("{image}.1")))).expect_denied(&["cannot reach the registry"]);
}

#[test]
fn python_looks_up_objects_and_verifies_images() {
    looks_up(&PYTHON);
    verifies_images(&PYTHON);
}

#[test]
fn js_looks_up_objects_and_verifies_images() {
    looks_up(&JS);
    verifies_images(&JS);
}

#[test]
fn go_looks_up_objects_and_verifies_images() {
    looks_up(&GO);
    verifies_images(&GO);
}

#[test]
fn go_asks_for_time_zones_schemas_and_sums() {
    let map = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "shop"}});
    let context = documents(&["a", "b", "c"].map(map));
    let server = server_for(&GO).file("maps.yaml", context).args(["--context", "maps.yaml"]).start();
    assert_eq!(saw(&server, &pod("asks")), "+09:00 name integer [2]");
}
