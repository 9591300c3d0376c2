//! `stile check` gives policies the object that an API server gives the webhook.

mod changes;
mod cluster_only;
mod openapi;

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};
use stile_object::schema::{Schemas, decode};
use stile_object::{Request, Requester, Submission, kinds};
use stile_tests::cluster::{Cluster, Recorder};
use stile_tests::objects::{bare, documents, label_policy, namespace, policy, stile_config};
use stile_tests::{Server, Workspace, corpus, files_under, hostile};
use stile_values::{Doc, diff};

use openapi::OpenApi;

const HOOKS: [&str; 2] = ["mutate", "validate"];
const SEED: u64 = 12;
const CHANGED_OBJECTS: usize = 1200;
/// Only the largest CRDs are over it.
const MAX_CHANGED_BYTES: usize = 20_000;

/// The object that a hook got, by the number of its case.
type Seen = HashMap<(usize, &'static str), Value>;

#[test]
#[ignore = "needs the corpus"]
fn check_gives_policies_the_same_object_as_the_webhook_gets() {
    let server = Server::start(&documents(&[label_policy("idle", "a", json!({"kinds": ["Binding"]}))]));
    let recorder = Recorder::before(&server);
    let cluster = Cluster::start();
    let mut cases = corpus_objects();
    cases.extend(read(include_bytes!("objects.yaml")));
    cases.extend(cases.iter().filter_map(pod_of).collect::<Vec<_>>());
    make_room(&cluster, &cases);

    let openapi = OpenApi::of(&cluster, &cases);
    let (unchanged, mut random) = (cases.len(), fastrand::Rng::with_seed(SEED));
    let small: Vec<Value> = cases.iter().filter(|case| case.to_string().len() < MAX_CHANGED_BYTES).cloned().collect();
    cases.extend((0..CHANGED_OBJECTS).map(|number| changes::of(&small[number % small.len()], &openapi, &mut random)));

    cluster.register(recorder.address, &server.certificate);
    let (by_cluster, by_check) = std::thread::scope(|scope| {
        let by_check = scope.spawn(|| seen_by_check(&cases));
        (seen_by_webhook(&cluster, &recorder, &cases), by_check.join().unwrap())
    });

    let mut faults = BTreeSet::from_iter(openapi.differences_from_the_table());
    for (number, case) in cases.iter().enumerate() {
        let is_valid = by_cluster.contains_key(&(number, "validate"));
        faults.extend((!is_valid && number < unchanged).then(|| format!("the API server refused {case}")));
        for hook in HOOKS.into_iter().filter(|_| is_valid) {
            match [&by_check, &by_cluster]
                .map(|seen| seen.get(&(number, hook)).cloned().map(cluster_only::remove).map(Doc::from))
            {
                [Some(ours), Some(theirs)] => faults.extend(diff(ours.root(), theirs.root()).iter().map(|op| {
                    format!("{} {number} in {hook}: {op:?}, from {:?}", case["kind"], ours.root().at(op.path()))
                })),
                [None, _] => _ = faults.insert(format!("check refused {case}")),
                _ => {}
            }
        }
    }
    assert!(faults.is_empty(), "from check's object to the webhook's:\n{}", Vec::from_iter(faults).join("\n"));
    let valid = (unchanged..cases.len()).filter(|number| by_cluster.contains_key(&(*number, "validate"))).count();
    assert!(unchanged > 250 && valid > CHANGED_OBJECTS / 4, "{unchanged} objects, and {valid} valid changes");
}

fn read(yaml: &[u8]) -> Vec<Value> {
    let manifests = stile_manifest::parse("-", yaml).unwrap();
    manifests.iter().map(|manifest| serde_json::from_str(&manifest.doc.to_string()).unwrap()).collect()
}

/// Without anything that could have the API server call another project's webhook.
fn corpus_objects() -> Vec<Value> {
    let files = files_under(&corpus().join("manifests"), &["yaml", "yml"]);
    let mut objects: Vec<Value> = files.iter().flat_map(|file| read(&std::fs::read(file).unwrap())).collect();
    objects.retain(|object| !text(&object["kind"]).ends_with("WebhookConfiguration"));
    for definition in objects.iter_mut().filter(|object| object["kind"] == "CustomResourceDefinition") {
        definition["spec"].as_object_mut().unwrap().remove("conversion");
    }
    objects
}

fn pod_of(workload: &Value) -> Option<Value> {
    let template = workload.pointer("/spec/template")?;
    let mut metadata = template["metadata"].clone();
    metadata["generateName"] = json!(format!("{}-", text(&workload["metadata"]["name"])));
    metadata["name"].take();
    metadata["namespace"] = workload["metadata"]["namespace"].clone();
    let mut spec = template["spec"].clone();
    for claim in workload["spec"]["volumeClaimTemplates"].as_array().into_iter().flatten() {
        let volumes = spec["volumes"].as_array().cloned().unwrap_or_default();
        spec["volumes"] = volumes.into_iter().chain([json!({"name": claim["metadata"]["name"]})]).collect();
    }
    Some(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
}

/// Creates what the cases refer to. They themselves are only ever dry runs.
fn make_room(cluster: &Cluster, cases: &[Value]) {
    let spaces: BTreeSet<&str> = cases.iter().map(namespace_of).collect();
    spaces.iter().for_each(|name| _ = cluster.put(&namespace(name, json!({}))));
    for pod in cases.iter().filter(|case| case["kind"] == "Pod") {
        let account = pod["spec"]["serviceAccountName"].as_str().unwrap_or("default");
        cluster.put(&bare("ServiceAccount", namespace_of(pod), account));
    }
    cluster.put(installed_definition(cases));
}

fn seen_by_webhook(cluster: &Cluster, recorder: &Recorder, cases: &[Value]) -> Seen {
    let mut seen = Seen::new();
    for (number, case) in cases.iter().enumerate() {
        let (api_version, kind) = (text(&case["apiVersion"]), text(&case["kind"]));
        let group = kinds::split_api_version(api_version).0;
        let scope = if kinds::is_cluster_scoped(group, kind) {
            String::new()
        } else {
            format!("/namespaces/{}", namespace_of(case))
        };
        let path =
            format!("/{}{scope}/{}?dryRun=All&fieldManager={number}", api_path(api_version), kinds::plural(kind));
        // No webhook is asked about these, so what would be stored stands in.
        if let (Ok(stored), "admissionregistration.k8s.io") = (cluster.create(&path, case), group) {
            seen.insert((number, "validate"), stored);
        }
    }
    for kind in cases.iter().map(|case| text(&case["kind"])).collect::<BTreeSet<_>>() {
        for hook in HOOKS {
            for call in recorder.creations(&format!("/{hook}"), kind) {
                if let Ok(number) = text(&call.review["request"]["options"]["fieldManager"]).parse() {
                    seen.insert((number, hook), call.object().clone());
                }
            }
        }
    }
    seen
}

fn seen_by_check(cases: &[Value]) -> Seen {
    let echo = json!({
        "module": format!("./{}", hostile::FILE),
        "settings": {"during": "validate", "behaviour": "echoInParts"},
        "match": {"kinds": ["*"]},
        "podTemplates": "ignore",
        "limits": {"time": "30s"},
    });
    let workspace = Workspace::new();
    workspace.write(hostile::FILE, hostile::MODULE);
    workspace.write("policies.yaml", documents(&[policy("echo", echo), stile_config(json!({"bypassNamespaces": []}))]));
    // The changed CRDs would otherwise replace the one that the cluster has.
    let installed = installed_definition(cases);
    workspace.write("cases.yaml", documents(cases.iter().chain([installed])));
    let mut schemas = Schemas::default();
    schemas.add_crd(Doc::from(installed).root());

    let mut seen = Seen::new();
    for result in workspace.stile(&["check", "-c", "policies.yaml", "-o", "json", "cases.yaml"]).run().results() {
        let number = result["line"].as_u64().unwrap() as usize / 2 - 1;
        let parts = result["violations"].as_array().unwrap().iter().filter(|found| found["policy"] == "echo");
        let echoed: String = parts.map(|part| text(&part["message"]).split_once(':').unwrap().1).collect();
        let echoed = serde_json::from_str(&echoed);
        let echoed = echoed.unwrap_or_else(|error| panic!("case {number}: {error}: {}", result["errors"]));
        seen.insert((number, "validate"), echoed);

        // A mutator can report nothing, so its object comes from the function that `check` calls.
        let (object, requester) = (Doc::from(cases.get(number).unwrap_or(installed)), &Requester::default());
        let namespace = result["namespace"].as_str();
        let request = Request::submit(&Submission { object: object.root(), old_object: None, namespace, requester });
        let decoded = decode::for_mutators(&request.unwrap().undecoded(), &schemas);
        seen.insert((number, "mutate"), serde_json::from_str(&decoded.subject().to_json()).unwrap());
    }
    seen
}

fn installed_definition(cases: &[Value]) -> &Value {
    cases.iter().find(|case| case["metadata"]["name"] == "widgets.example.com").unwrap()
}

fn api_path(api_version: &str) -> String {
    format!("{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

fn namespace_of(object: &Value) -> &str {
    object["metadata"]["namespace"].as_str().filter(|name| !name.is_empty()).unwrap_or("default")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
