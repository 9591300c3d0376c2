use serde_json::{Value, json};
use stile_tests::cosign::{Cosign, Format};
use stile_tests::objects::{create, documents, merged, pod, policy};
use stile_tests::registry::Registry;
use stile_tests::{Project, Server};

fn labelled(value: Value) -> Value {
    create(&merged(pod("web"), json!({"metadata": {"labels": {"a.io/b": value}}})))
}

fn serve(module: Vec<u8>) -> Server {
    let policy = policy("label", json!({"module": "./policy.wasm", "settings": {"label": "a.io/b"}}));
    Server::builder().config(&documents([&policy])).file("policy.wasm", module).start()
}

/// The tutorial's five commands, and the policy served from the registry.
fn is_published_signed_and_served(language: &str) {
    let project = Project::new(language, false);
    project.build();
    project.stile(&["test"]).run().expect_code(0);

    let registry = Registry::start();
    let (login, authority) = (registry.docker_config(), registry.ca_file());
    let reference = format!("oci://{}/label:0.1.0", registry.address());
    let push = project.stile(&["push", "policy.wasm", &reference]);
    push.env("DOCKER_CONFIG", &login).env("SSL_CERT_FILE", &authority).run().expect_code(0);
    let cosign = Cosign::generate().env("DOCKER_CONFIG", &login).env("SSL_CERT_FILE", &authority);
    cosign.sign(&reference, Format::Bundle);

    let spec = json!({"module": reference, "settings": {"label": "a.io/b"}, "verify": {"keys": [cosign.public_key()]}});
    let builder = Server::builder().config(&documents([&policy("label", spec)]));
    let server = builder.env("DOCKER_CONFIG", &login).env("SSL_CERT_FILE", &authority).start();
    server.validate(&create(&pod("web"))).expect_denied(&["add the label a.io/b"]);
    server.validate(&labelled(json!("shop"))).expect_allowed();
}

fn mutates(language: &str) {
    let project = Project::new(language, true);
    let server = serve(project.build());
    project.stile(&["test"]).run().expect_code(0);
    assert_eq!(server.mutate(&create(&pod("web"))).object["metadata"]["labels"]["a.io/b"], "unknown");
    server.mutate(&labelled(json!("shop"))).expect_allowed().expect_unchanged();
    server.mutate(&labelled(json!(7))).expect_denied(&["a string"]);
}

macro_rules! for_languages {
    ($($language:ident),*) => {$(
        mod $language {
            #[test]
            fn is_published_signed_and_served() {
                super::is_published_signed_and_served(stringify!($language));
            }

            #[test]
            fn mutates() {
                super::mutates(stringify!($language));
            }
        }
    )*};
}

for_languages!(rust, python, js);
