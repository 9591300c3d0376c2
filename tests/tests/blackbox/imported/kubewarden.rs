//! Kubewarden's modules and resources, with the guest in `tests/policies/wapc-guest`.

use serde_json::{Value, json};
use stile_tests::objects::{self, bare, documents, labelled, merged, pod};
use stile_tests::registry::{PASSWORD, Registry, USER, digest};
use stile_tests::{Certificate, Output, Server, Workspace, assert_mentions};

pub(super) const MODULE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/wapc-guest.wasm"));

pub(super) fn policy(settings: Value, changes: Value) -> Value {
    let rule =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE", "DELETE"]});
    let spec = json!({"module": "file://guest.wasm", "mutating": false, "rules": [rule], "settings": settings});
    json!({
        "apiVersion": "policies.kubewarden.io/v1",
        "kind": "ClusterAdmissionPolicy",
        "metadata": {"name": "guest"},
        "spec": merged(spec, changes),
    })
}

fn refusing() -> Value {
    json!({"do": "reply", "with": {"accepted": false, "message": "no thanks"}})
}

pub(super) fn files(module: &[u8], policy: &Value, input: &Value) -> Workspace {
    let map = |namespace, name, tier: &str| labelled(bare("ConfigMap", namespace, name), json!({"tier": tier}));
    let files = Workspace::new();
    files.write("guest.wasm", module);
    files.write("policy.yaml", documents([policy]));
    files.write("input.yaml", documents([input]));
    files.write("cluster.yaml", documents(&[map("a", "one", "web"), map("a", "two", "db"), map("b", "three", "web")]));
    files
}

pub(super) const CHECK: [&str; 6] = ["check", "-c", "policy.yaml", "--context", "cluster.yaml", "input.yaml"];

pub(super) fn expect(output: Output, code: i32, words: &str) {
    let output = output.expect_code(code);
    assert_mentions(&format!("{}{}", output.stdout, output.stderr), &[words]);
}

fn check(policy: &Value, input: &Value) -> Output {
    files(MODULE, policy, input).stile(&CHECK).run()
}

/// The module as `kwctl annotate` leaves it.
pub(super) fn annotated(module: &[u8], metadata: &Value) -> Vec<u8> {
    let body = format!("\x16io.kubewarden.metadata{metadata}");
    let [low, high] = [body.len() & 0x7f | 0x80, body.len() >> 7].map(|part| u8::try_from(part).unwrap());
    [module, &[0, low, high], body.as_bytes()].concat()
}

#[test]
fn a_reply_becomes_a_verdict_and_a_fault_an_error() {
    let (none, act) = (json!({}), |what: &str| json!({"do": what}));
    let quick = json!({"timeoutEvalSeconds": 1});
    for (settings, changes, code, words) in [
        (refusing(), &none, 1, "no thanks"),
        (refusing(), &json!({"message": "ask the platform team"}), 1, "ask the platform team"),
        (refusing(), &json!({"mode": "monitor"}), 0, ""),
        (refusing(), &json!({"objectSelector": {"matchLabels": {"app": "other"}}}), 0, ""),
        (refusing(), &json!({"matchConditions": [{"name": "n", "expression": "request.name != 'web'"}]}), 0, ""),
        (json!({"do": "reply", "with": {"accepted": true, "warnings": ["take care"]}}), &none, 0, "take care"),
        (json!({"do": "reply", "with": {"message": "hm"}}), &none, 1, "its reply is malformed"),
        (act("label"), &none, 1, "not declared as mutating"),
        (act("wasi"), &none, 0, ""),
        (act("loop"), &quick, 1, "time limit of 1s"),
        (act("sleep"), &quick, 1, "time limit of 1s"),
        (act("grow"), &none, 1, "memory limit"),
        (act("exit"), &none, 1, "exited with status 0"),
        (act("trap"), &none, 1, "last words"),
        (act("trap"), &json!({"failurePolicy": "Ignore"}), 0, "it trapped"),
        (json!({"do": "reply", "with": "went wrong"}), &json!({"failurePolicy": "Ignore"}), 1, "went wrong"),
        (json!({}), &none, 2, "say what to do"),
    ] {
        expect(check(&policy(settings, changes.clone()), &pod("web")), code, words);
    }
}

#[test]
fn a_mutating_policy_changes_or_rejects() {
    let mutating = |settings| policy(settings, json!({"mutating": true}));
    let labelling = mutating(json!({"do": "label"}));
    let output = files(MODULE, &labelling, &pod("web")).stile(&CHECK).args(["-o", "json"]).run().expect_code(0);
    let patch = &output.results()[0]["mutations"][0]["patch"];
    assert_eq!(*patch, json!([{"op": "add", "path": "/metadata/labels/seen", "value": "yes"}]));
    expect(check(&labelling, &pod("unwelcome")), 1, "not this one");
    expect(check(&mutating(refusing()), &objects::delete(&pod("web"))), 1, "no thanks");
}

#[test]
fn lookups_are_answered_and_other_calls_end_the_evaluation() {
    let (get, list, all) =
        ("kubernetes/get_resource", "kubernetes/list_resources_by_namespace", "kubernetes/list_resources_all");
    for (name, query, code, words) in [
        (get, json!({"namespace": "a", "name": "two"}), 1, "found [two]"),
        (get, json!({"namespace": "b", "name": "two"}), 0, ""),
        (list, json!({"namespace": "a"}), 1, "found [one two]"),
        (all, json!({"label_selector": "tier=web"}), 1, "found [one three]"),
        (all, json!({"label_selector": "tier notin (web, cache),!old"}), 1, "found [two]"),
        (all, json!({"field_selector": "metadata.namespace!=a"}), 1, "found [three]"),
        (all, json!({"field_masks": ["metadata.labels"]}), 1, "found []"),
        (all, json!({"label_selector": "tier in web"}), 1, "its lookup is malformed"),
        (all, json!({"kind": "Secret"}), 1, "capabilities.lookup does not allow"),
        ("kubernetes/can_i", json!({}), 1, "needs `authorizer: true`"),
        ("oci/v2/verify", json!({}), 1, "oci/v2/verify is malformed"),
        ("net/v1/dns_lookup_host", json!({}), 1, "net/v1/dns_lookup_host is not supported"),
    ] {
        let query = merged(json!({"api_version": "v1", "kind": "ConfigMap"}), query);
        let allowed = json!({"contextAwareResources": [{"apiVersion": "v1", "kind": "ConfigMap"}]});
        expect(check(&policy(json!({"do": "call", "name": name, "with": query}), allowed), &pod("web")), code, words);
    }
}

#[test]
fn an_admission_policy_stays_in_its_namespace() {
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"]});
    let namespaced = json!({"kind": "AdmissionPolicy", "metadata": {"namespace": "default"}});
    let policy = merged(policy(refusing(), json!({"rules": [rule]})), namespaced);
    check(&policy, &pod("web")).expect_code(1);
    check(&policy, &objects::in_namespace(pod("web"), "other")).expect_code(0);
    check(&policy, &objects::namespace("default", json!({}))).expect_code(0);
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    for (changes, words) in [
        (json!({"kind": "ClusterAdmissionPolicyGroup"}), "ClusterAdmissionPolicyGroup is not supported"),
        (json!({"kind": "PolicyServer", "spec": {"verificationConfig": "signers"}}), "verificationConfig"),
        (json!({"kind": "AdmissionPolicy"}), "needs the namespace"),
        (json!({"spec": {"module": "https://localhost/policy.wasm"}}), "https:// is not supported"),
        (json!({"spec": {"novelty": true}}), "novelty"),
    ] {
        expect(check(&merged(policy(refusing(), json!({})), changes), &pod("web")), 2, words);
    }
    for (metadata, words) in [
        (json!({"executionMode": "novel"}), "execution mode novel"),
        (json!({"policyType": "raw"}), "policy type raw"),
        (json!({"hostCapabilities": ["net/v1/dns_lookup_host"]}), "net/v1/dns_lookup_host"),
    ] {
        expect(
            files(&annotated(MODULE, &metadata), &policy(refusing(), json!({})), &pod("web")).stile(&CHECK).run(),
            2,
            words,
        );
    }
}

/// As `kwctl push` does it.
fn push(registry: &Registry, module: &[u8]) {
    let authority = std::fs::read_to_string(registry.ca_file()).unwrap();
    let client = Certificate::client_builder(&authority).build().unwrap();
    let base = format!("https://{}/v2/guest", registry.address());
    let send = |request: reqwest::blocking::RequestBuilder| {
        request.basic_auth(USER, Some(PASSWORD)).send().unwrap().error_for_status().unwrap()
    };
    let blob = |media_type: &str, bytes: &[u8]| {
        let started = send(client.post(format!("{base}/blobs/uploads/")));
        let place = started.headers()["location"].to_str().unwrap();
        send(client.put(format!("{place}&digest={}", digest(bytes))).body(bytes.to_vec()));
        json!({"mediaType": media_type, "digest": digest(bytes), "size": bytes.len()})
    };
    let media_type = "application/vnd.oci.image.manifest.v1+json";
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": media_type,
        "config": blob("application/vnd.wasm.config.v1+json", b"{}"),
        "layers": [blob("application/vnd.wasm.content.layer.v1+wasm", module)],
    });
    send(client.put(format!("{base}/manifests/v1")).header("content-type", media_type).body(manifest.to_string()));
}

#[test]
fn a_module_is_pulled_from_a_registry_and_inspected() {
    let registry = Registry::start();
    let rule = json!({"apiGroups": ["apps"], "resources": ["deployments"], "operations": ["CREATE"]});
    let annotations = json!({"io.kubewarden.policy.title": "our-guest"});
    push(&registry, &annotated(MODULE, &json!({"mutating": true, "rules": [rule], "annotations": annotations})));

    let image = format!("{}/guest:v1", registry.address());
    let files = files(b"", &policy(refusing(), json!({"module": format!("registry://{image}")})), &pod("web"));
    let run = |args: &[&str]| {
        files.stile(args).env("DOCKER_CONFIG", registry.docker_config()).env("SSL_CERT_FILE", registry.ca_file()).run()
    };
    expect(run(&CHECK), 1, "no thanks");
    let facts = run(&["inspect", "-o", "json", &format!("oci://{image}")]).expect_code(0).json();
    let shown = json!([facts["name"], facts["hooks"], facts["kinds"]]);
    assert_eq!(shown, json!(["our-guest", ["mutate"], ["apps/Deployment"]]));
}

#[test]
fn a_server_denies_for_a_mutating_policy() {
    let config = documents([&policy(json!({"do": "label"}), json!({"mutating": true}))]);
    let server = Server::builder().file("guest.wasm", MODULE).config(&config).start();
    assert_eq!(
        server.mutate(&objects::create(&pod("web"))).expect_allowed().patched_paths(),
        ["/metadata/labels/seen"]
    );
    server.mutate(&objects::create(&pod("unwelcome"))).expect_denied(&["not this one"]);
}
