//! Kubewarden's `oci` and `crypto` calls, with the real `cosign` and a real registry.

use serde_json::{Value, json};
use stile_tests::cosign::{Cosign, Format};
use stile_tests::objects::{merged, pod};
use stile_tests::registry::Registry;
use stile_tests::sigstore::{ISSUER, SUBJECT, Sigstore};

use super::kubewarden::{CHECK, MODULE, annotated, expect, files, policy};

#[test]
fn images_are_verified_and_read_and_certificates_are_judged() {
    let (registry, sigstore, other) = (Registry::start(), Sigstore::start(), Sigstore::start());
    let (image, cosign) = (registry.push_image_with("app", &["--user=7"]), Cosign::generate().for_registry(&registry));
    cosign.sign_with(&image, Format::Tag, &["-a", "stage=prod"]);
    sigstore.run(&cosign, &["sign", &image]);
    let module = annotated(MODULE, &json!({"hostCapabilities": ["oci/v2/verify", "crypto/v1/is_certificate_trusted"]}));
    let run = |policy: &Value, words: &str| {
        let files = files(&module, policy, &pod("web"));
        let run = files.stile(&CHECK).arg("--sigstore-trust-root").arg(sigstore.trust_root());
        expect(registry.env().iter().fold(run, |run, (name, value)| run.env(name, value)).run(), 1, words);
    };
    let asking = |name: &str, with: Value, part: &str| {
        policy(json!({"do": "ask", "name": name, "with": with, "part": part}), json!({}))
    };

    let (key, digest) = (cosign.public_key_pem(), registry.digest_of(&image));
    let certificate = sigstore.certify(&key);
    let by_key = |more| merged(json!({"type": "SigstorePubKeyVerify", "pub_keys": [key]}), more);
    let below = |prefix: &str| json!({"type": "SigstoreKeylessPrefixVerify", "keyless_prefix": [{"issuer": ISSUER, "url_prefix": prefix}]});
    let certified = |root: String| {
        json!({
            "type": "SigstoreCertificateVerify", "certificate": certificate.as_bytes(),
            "certificate_chain": [root.as_bytes()], "require_rekor_bundle": false,
        })
    };
    for (signers, is_signed) in [
        (by_key(json!({"annotations": {"stage": "prod"}})), true),
        (by_key(json!({"annotations": {"stage": "dev"}})), false),
        (by_key(json!({"pub_keys": [key, Cosign::generate().public_key_pem()]})), false),
        (by_key(json!({"pub_keys": []})), false),
        (json!({"type": "SigstoreKeylessVerify", "keyless": [{"issuer": ISSUER, "subject": SUBJECT}]}), true),
        (below("https://example.com/acme"), true),
        (below("https://example.com/ac"), false),
        (json!({"type": "SigstoreGithubActionsVerify", "owner": "acme"}), true),
        (json!({"type": "SigstoreGithubActionsVerify", "owner": "acme", "repo": "ap"}), false),
        (certified(sigstore.root_pem()), true),
        (certified(other.root_pem()), false),
    ] {
        let policy = asking("oci/v2/verify", merged(signers, json!({"image": image})), "/digest");
        run(&policy, if is_signed { digest.as_str() } else { "told no" });
    }

    let pem = |text: &str| json!({"encoding": "Pem", "data": text.as_bytes()});
    let trusted =
        |root: String, time: &str| json!({"cert": pem(&certificate), "cert_chain": [pem(&root)], "not_after": time});
    let (first, crypto) = (json!({"image": image, "pub_keys": [key]}), "crypto/v1/is_certificate_trusted");
    for (name, with, part, words) in [
        ("oci/v1/verify", json!({"SigstorePubKeyVerify": first}), "/is_trusted", "told true"),
        ("oci/v1/manifest_digest", json!(image), "/digest", digest.as_str()),
        ("oci/v1/oci_manifest", json!(image), "/schemaVersion", "told 2"),
        ("oci/v1/oci_manifest_config", json!(image), "/config/config/User", "told 7"),
        (crypto, trusted(sigstore.root_pem(), ""), "/trusted", "told true"),
        (crypto, trusted(other.root_pem(), ""), "/trusted", "told false"),
        (crypto, trusted(sigstore.root_pem(), "5000-01-01T00:00:00Z"), "/reason", "has expired"),
    ] {
        run(&asking(name, with, part), words);
    }
    let of_team = json!({"kind": "AdmissionPolicy", "metadata": {"namespace": "default"}});
    run(&merged(asking("oci/v1/oci_manifest", json!(image), ""), of_team), "without the capability imageMetadata");
}
