use serde_json::json;
use stile_tests::Workspace;
use stile_tests::cosign::{Cosign, Format};
use stile_tests::objects::{container, create, documents, merged, update, with_request, workload};
use stile_tests::registry::Registry;

use super::{admit, admitted_image, cel_attestor, cel_policy, key_entry, pod, serve, verify_images};

#[test]
fn attestors_are_counted_and_what_passes_is_pinned() {
    let mut registry = Registry::start();
    let address = registry.address().to_owned();
    let [both, one, unsigned] = ["both", "one", "unsigned"].map(|name| registry.push_image(name));
    let [ci, qa] = [(); 2].map(|()| Cosign::generate().for_registry(&registry));
    ci.sign_with(&both, Format::Tag, &["-a", "stage=release"]);
    qa.sign(&both, Format::Bundle);
    ci.sign(&one, Format::Bundle);
    let pinned = |image: &str| format!("{image}@{}", registry.digest_of(image));
    let [both_pinned, one_pinned, unsigned_pinned] = [&both, &one, &unsigned].map(|image| pinned(image));

    let (ci_key, qa_key) = (ci.public_key_pem(), qa.public_key_pem());
    let (by_ci, by_qa) = (key_entry(&ci_key), key_entry(&qa_key));
    let signed_by = |entry| json!({"attestors": [{"entries": [entry]}]});
    let either = json!({"count": 1, "entries": [by_qa, by_ci]});
    let mut workloads = verify_images("workloads", signed_by(by_ci.clone()));
    workloads["spec"]["rules"][0]["match"] = json!({"resources": {"kinds": ["Pod"], "namespaces": ["apps"]}});
    let by_tag = json!({"imageReferences": [format!("{address}/*:1")], "skipImageReferences": ["*/one:*"]});
    let count = "images.containers.all(image, verifyImageSignatures(image, [attestors.ci, attestors.qa]) == 2)";
    let cel = json!({
        "matchImageReferences": [{"glob": format!("{address}/{{both,one,unsigned}}:1")}],
        "attestors": [cel_attestor("ci", &ci), cel_attestor("qa", &qa)],
        "validations": [{"expression": count, "message": "two signatures"}],
    });
    let policies = [
        verify_images("all", signed_by(key_entry(&format!("{ci_key}{qa_key}")))),
        verify_images("nested", signed_by(json!({"attestor": either}))),
        verify_images("annotated", signed_by(merged(by_ci.clone(), json!({"annotations": {"stage": "release"}})))),
        verify_images("tags", merged(signed_by(by_qa.clone()), by_tag)),
        verify_images("unpinned", merged(signed_by(by_ci.clone()), json!({"mutateDigest": false}))),
        verify_images("pin-only", json!({"required": false})),
        workloads,
        merged(verify_images("lenient", signed_by(by_ci.clone())), json!({"spec": {"failurePolicy": "Ignore"}})),
        cel_policy("ImageValidatingPolicy", "cel", cel),
    ];
    let server = serve(&registry, &policies);

    assert_eq!(admitted_image(admit(&server, "all", &both)), both_pinned);
    admit(&server, "all", &one).expect_denied(&["all.rule/signature", "containers[0].image", "2 of 2", "has 1"]);
    assert_eq!(admitted_image(admit(&server, "nested", &one)), one_pinned);
    admit(&server, "nested", &unsigned).expect_denied(&["unsigned"]);
    admit(&server, "annotated", &both).expect_allowed();
    admit(&server, "annotated", &one).expect_denied(&["annotated.rule/signature"]);
    admit(&server, "unpinned", &one).expect_denied(&["unpinned.rule/digest"]);
    admit(&server, "unpinned", &one_pinned).expect_unchanged();
    assert_eq!(admitted_image(admit(&server, "pin-only", &unsigned)), unsigned_pinned);

    // A digest does not take an image out of a pattern for its tag.
    admit(&server, "tags", &one).expect_unchanged();
    admit(&server, "tags", &unsigned_pinned).expect_denied(&["unsigned"]);
    assert_eq!(admitted_image(admit(&server, "cel", &both)), both_pinned);
    admit(&server, "cel", &one).expect_denied(&["two signatures"]);
    admit(&server, "cel", &unsigned_pinned).expect_denied(&["two signatures"]);
    admit(&server, "cel", &format!("{address}/other:1")).expect_unchanged();
    let with_init = merged(pod("cel", &both), json!({"spec": {"initContainers": [container("init", &unsigned)]}}));
    server.admit(&create(&with_init)).expect_denied(&["unsigned:1", "not verified"]);

    let deployment =
        |image: &str| merged(workload("Deployment", &pod("", image)), json!({"metadata": {"namespace": "apps"}}));
    assert_eq!(admitted_image(server.admit(&create(&deployment(&one)))), one_pinned);
    server.admit(&update(&deployment(&one), &deployment(&unsigned))).expect_denied(&["autogen", "unsigned"]);
    let debugged = |image: &str| {
        let old = pod("nested", &one_pinned);
        let new = merged(old.clone(), json!({"spec": {"ephemeralContainers": [container("debug", image)]}}));
        server.admit(&with_request(update(&old, &new), json!({"subResource": "ephemeralcontainers"})))
    };
    assert_eq!(debugged(&one).expect_allowed().object["spec"]["ephemeralContainers"][0]["image"], *one_pinned);
    debugged(&unsigned).expect_denied(&["ephemeralContainers", "unsigned"]);
    let mut malformed = pod("lenient", &unsigned);
    malformed["spec"]["containers"].as_array_mut().unwrap().push(container("other", "Not An Image"));
    server.admit(&create(&malformed)).expect_denied(&["not a valid image name"]);
    // An old image comes under a rule by a label.
    server.admit(&update(&pod("none", &unsigned), &pod("nested", &unsigned))).expect_denied(&["unsigned"]);

    // A key may be in a Secret, and an image in any field.
    let files = Workspace::new();
    let secret = json!({"secret": {"namespace": "keys", "name": "ci"}, "rekor": {"ignoreTlog": true}});
    let mut policy = verify_images("custom", signed_by(json!({"keys": secret})));
    policy["spec"]["rules"][0]["match"] = json!({"resources": {"kinds": ["ConfigMap"]}});
    policy["spec"]["rules"][0]["imageExtractors"] = json!({"ConfigMap": [{"path": "/data/image"}]});
    let metadata = json!({"namespace": "keys", "name": "ci"});
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"cosign.pub": ci_key}});
    files.write("policy.yaml", documents(&[policy]));
    files.write("context.yaml", documents(&[secret]));
    for (image, code) in [(&one, 0), (&unsigned, 1)] {
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"image": image}});
        let check = files.stile(&["check", "-c", "policy.yaml", "--context", "context.yaml", "-"]);
        let check = registry.env().into_iter().fold(check, |check, (name, value)| check.env(name, value));
        check.stdin(object.to_string()).run().expect_code(code);
    }

    // An old workload can scale while the registry is down, and is not restarted by a digest.
    registry.stop();
    let scaled = merged(deployment(&unsigned), json!({"spec": {"replicas": 7}}));
    server.admit(&update(&deployment(&unsigned), &scaled)).expect_unchanged();
    admit(&server, "nested", &format!("{address}/other:1")).expect_denied(&["cannot reach the registry"]);
}

#[test]
fn neither_a_moved_tag_nor_unreadable_signatures_get_an_image_in() {
    let (registry, untrusted) = (Registry::start(), Registry::start());
    let [ci, qa] = [(); 2].map(|()| Cosign::generate().for_registry(&registry));
    let count = "images.containers.all(image, verifyImageSignatures(image, [attestors.ci, attestors.qa]) == 2)";
    let cel = json!({
        "attestors": [cel_attestor("ci", &ci), cel_attestor("qa", &qa)],
        "validationConfigurations": {"mutateDigest": false, "verifyDigest": false},
        "validations": [{"expression": count, "message": "two signatures"}],
    });
    let elsewhere = format!("{}/signatures", untrusted.address());
    let entry = json!({"repository": elsewhere, "attestors": [{"entries": [key_entry(&ci.public_key_pem())]}]});
    let lenient = merged(verify_images("lenient", entry), json!({"spec": {"failurePolicy": "Ignore"}}));
    let server = serve(&registry, &[cel_policy("ImageValidatingPolicy", "cel", cel), lenient]);

    let image = registry.push_image("app");
    ci.sign(&image, Format::Tag);
    admit(&server, "cel", &image).expect_denied(&["two signatures"]);
    qa.sign(&registry.push_image_with("app", &["--label=moved=yes"]), Format::Tag);
    admit(&server, "cel", &image).expect_denied(&["two signatures"]);

    admit(&server, "lenient", &image).expect_denied(&["lenient.rule/signature", "signatures cannot be read"]);
}
