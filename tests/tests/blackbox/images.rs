//! `verify-images`, on images that the real `cosign` signed in a real registry.

use serde_json::json;
use stile_tests::Server;
use stile_tests::cosign::{Cosign, Format};
use stile_tests::objects::{builtin, create, pod_with_container, with_spec};
use stile_tests::registry::Registry;

#[test]
fn only_signed_images_pass_and_their_tags_are_pinned() {
    let mut registry = Registry::start();
    let (address, login, ca) = (registry.address().to_owned(), registry.docker_config(), registry.ca_file());
    let [tag, bundle, unsigned, foreign] =
        ["tag", "bundle", "unsigned", "foreign"].map(|name| registry.push_image(name));
    let index = format!("{address}/index:1");
    registry.crane(&["index", "append", "--manifest", &unsigned, "--tag", &index]);
    let [ours, theirs] = [(); 2].map(|()| Cosign::generate().for_registry(&registry));
    ours.sign(&tag, Format::Tag);
    ours.sign(&bundle, Format::Bundle);
    ours.sign(&index, Format::Bundle);
    theirs.sign(&foreign, Format::Bundle);

    let key = ours.public_key_pem();
    let policy = builtin("signed", "verify-images", json!({"images": [address], "keys": [key], "pinDigests": true}));
    let policy = with_spec(policy, json!({"capabilities": {"imageSignatures": true}}));
    let server =
        Server::builder().config(&policy.to_string()).env("DOCKER_CONFIG", &login).env("SSL_CERT_FILE", &ca).start();
    let admit = |image: &str| server.admit(&create(&pod_with_container("web", json!({"image": image}))));

    let pinned = [&tag, &bundle, &index].map(|image| format!("{image}@{}", registry.digest_of(image)));
    for (image, pinned) in [&tag, &bundle, &index].into_iter().zip(&pinned) {
        assert_eq!(admit(image).expect_allowed().patch[0]["value"], **pinned);
    }
    admit(&unsigned).expect_denied(&["signed/signature", "spec.containers[0].image", "unsigned"]);
    admit(&foreign).expect_denied(&["someone else"]);
    admit(&format!("{address}/absent:1")).expect_denied(&["no such image"]);

    // A refusal is not remembered, and a signature is.
    ours.sign(&foreign, Format::Tag);
    admit(&foreign).expect_allowed();
    registry.stop();
    admit(&pinned[0]).expect_unchanged();
    admit(&unsigned).expect_denied(&["cannot reach the registry"]);
}
