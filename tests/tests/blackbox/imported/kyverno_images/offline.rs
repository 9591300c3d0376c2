use std::net::TcpListener;

use serde_json::json;
use stile_tests::objects::documents;
use stile_tests::{Workspace, assert_mentions, stile};

use super::{cel_policy, pod, verify_images};

#[test]
fn what_cannot_be_verified_is_refused_by_name() {
    let by = |entry| json!({"attestors": [{"entries": [entry]}]});
    let cel = |spec| cel_policy("ImageValidatingPolicy", "a", spec);
    let cosign = |fields| cel(json!({"attestors": [{"name": "a", "cosign": fields}]}));
    let cases = [
        (verify_images("a", json!({"type": "Notary"})), "Notary"),
        (verify_images("b", by(json!({"attestor": {"entries": [{"keys": {"kms": "awskms:///a"}}]}}))), "KMS"),
        (verify_images("c", json!({"key": "gcpkms://a"})), "KMS"),
        (verify_images("d", json!({})), "required without attestors"),
        (verify_images("e", json!({"attestations": [{"type": "a"}]})), "anyone may sign"),
        (verify_images("f", by(json!({}))), "one of keys"),
        (verify_images("g", by(json!({"keyless": {"novel": true}}))), "novel"),
        (cel(json!({"attestors": [{"name": "a", "notary": {"certs": {"value": "a"}}}]})), "Notary"),
        (cel(json!({"attestations": [{"name": "a", "referrer": {"type": "a"}}]})), "referrer"),
        (cosign(json!({"key": {"data": "a"}, "source": {"tagPrefix": "a"}})), "tagPrefix"),
        (cel(json!({"validations": [{"expression": "true"}]})), "verifies nothing"),
    ];
    let import = stile(&["import", "--report", "-"]).stdin(documents(cases.iter().map(|(policy, _)| policy)));
    let report = import.run().expect_code(1).stdout;
    let refusals: Vec<&str> = report.lines().filter(|line| line.starts_with("refused")).collect();
    assert_eq!(refusals.len(), cases.len(), "{report}");
    refusals.iter().zip(&cases).for_each(|(line, (_, cause))| assert_mentions(line, &[cause]));
}

#[test]
fn the_short_form_is_an_attestor_and_an_audit_pins_nothing() {
    let entry = json!({"image": "a/*", "issuer": "https://a.test", "subject": "*@a.test", "failureAction": "Audit"});
    let import = stile(&["import", "-"]).stdin(documents(&[verify_images("a", entry)]));
    let wanted =
        ["mode: audit", "keyless:", "a/*", "mutateDigest: false", "verifyDigest: false", "imageSignatures: true"];
    assert_mentions(&import.run().expect_code(0).stdout, &wanted);
}

#[test]
fn a_suite_gives_metadata_or_needs_the_registry() {
    let broken = TcpListener::bind("127.0.0.1:0").unwrap();
    let (files, image) = (Workspace::new(), format!("{}/app:1", broken.local_addr().unwrap()));
    std::thread::spawn(move || broken.incoming().for_each(drop));
    let expression = "image.GetMetadata(object.spec.containers[0].image).config.os == 'linux'";
    let policy = cel_policy("ValidatingPolicy", "linux", json!({"validations": [{"expression": expression}]}));
    let images = json!([{"image": image, "config": {"os": "windows"}}]);
    files.write("policy.yaml", policy.to_string());
    files.write("pod.yaml", pod("linux", &image).to_string());
    files.write("context.yaml", json!({"kind": "Context", "spec": {"images": images}}).to_string());
    let result = json!({"policy": "linux", "resources": ["web"], "result": "fail"});
    let mut suite = json!({"policies": ["policy.yaml"], "resources": ["pod.yaml"], "results": [result]});
    files.write("kyverno-test.yaml", suite.to_string());
    assert_mentions(&files.stile(&["test", "kyverno-test.yaml"]).run().expect_code(1).stdout, &["needs a registry"]);
    suite["context"] = "context.yaml".into();
    files.write("kyverno-test.yaml", suite.to_string());
    files.stile(&["test", "kyverno-test.yaml"]).run().expect_code(0);
}
