use serde_json::{Value, json};
use stile_tests::Server;
use stile_tests::cosign::Cosign;
use stile_tests::objects::{documents, merged};
use stile_tests::registry::Registry;
use stile_tests::sigstore::{ISSUER, REPOSITORY, SUBJECT, Sigstore};

use super::{admit, cel_policy, verify_images};

#[test]
fn an_identity_is_matched_as_in_kyverno() {
    let (registry, sigstore) = (Registry::start(), Sigstore::start());
    let image = registry.push_image("app");
    sigstore.run(&Cosign::generate().for_registry(&registry), &["sign", &image]);

    let rule = |name: &str, entry: Value| verify_images(name, json!({"attestors": [{"entries": [entry]}]}));
    let keyless = |name: &str, more: Value| {
        let identity =
            json!({"issuer": ISSUER, "subject": "https://example.com/acme/*", "rekor": {"url": "https://log.test"}});
        rule(name, json!({"keyless": merged(identity, more)}))
    };
    let from = |repository: &str| json!({"additionalExtensions": {"githubWorkflowRepository": repository}});
    let cel = |name: &str, identity: Value| {
        let attestor = json!({"name": "ci", "cosign": {"keyless": {"identities": [identity]}}});
        let expression = "images.containers.all(it, verifyImageSignatures(it, [attestors.ci]) > 0)";
        let validations = json!([{"expression": expression, "message": "someone else"}]);
        cel_policy("ImageValidatingPolicy", name, json!({"attestors": [attestor], "validations": validations}))
    };
    let cases = [
        (keyless("wildcard", json!({})), true),
        (keyless("repository", from(REPOSITORY)), true),
        (keyless("regex", json!({"subject": "", "subjectRegExp": "acme/app", "issuerRegExp": "github"})), true),
        (keyless("other-subject", json!({"subject": "https://example.com/acme"})), false),
        (keyless("other-issuer", json!({"issuer": "https://issuer.test", "issuerRegExp": "github"})), false),
        (keyless("other-repository", from("other/*")), false),
        (rule("chain", json!({"certificates": {"certChain": sigstore.root_pem()}})), true),
        (verify_images("short", json!({"issuer": ISSUER, "subject": SUBJECT})), true),
        (cel("cel-exact", json!({"issuer": ISSUER, "subject": SUBJECT})), true),
        (cel("cel-regex", json!({"issuer": ISSUER, "subjectRegExp": "^https://example.com/acme/"})), true),
        (cel("cel-other", json!({"issuer": ISSUER, "subjectRegExp": "^acme"})), false),
    ];
    let builder = Server::builder().config(&documents(cases.iter().map(|(policy, _)| policy)));
    let builder = registry.env().into_iter().fold(builder, |builder, (name, value)| builder.env(name, value));
    let server = builder.env("STILE_SIGSTORE_TRUST_ROOT", sigstore.trust_root()).start();
    for (policy, passes) in &cases {
        let name = policy["metadata"]["name"].as_str().unwrap();
        let answer = admit(&server, name, &image);
        assert_eq!(answer.allowed, *passes, "{name}: {}", answer.message);
        assert!(*passes || answer.message.contains("someone else"), "{name}: {}", answer.message);
    }
}
