//! MutatingAdmissionPolicy. The API server mutates a set of objects itself, and then Stile does so for it.

use fastrand::Rng;
use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation};
use stile_tests::objects::{bare, container, documents, in_namespace, labelled, merged, pod, workload};
use stile_tests::wait_for;

use super::{comparable, enact_imported};

/// Each object, and what would be stored or why it was refused.
type Answers = Vec<(Value, Result<Value, String>)>;

fn configuration(expression: &str) -> Value {
    json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}})
}

fn patch(expression: &str) -> Value {
    json!({"patchType": "JSONPatch", "jsonPatch": {"expression": expression}})
}

fn annotate(key: &str, value: &str) -> Value {
    configuration(&format!("Object{{metadata: Object.metadata{{annotations: {{'{key}': {value}}}}}}}"))
}

/// For each policy its case, its resource, its spec and its binding's. The API server's order among policies is random,
/// so the result of those that share a case must not depend on it.
fn policies() -> Vec<(&'static str, &'static str, Value, Value)> {
    let plain = |case, resource, mutations: &[Value]| (case, resource, json!({"mutations": mutations}), json!({}));
    let append = patch(
        "[JSONPatch{op: 'add', path: '/spec/containers/-', value: Object.spec.containers{name: 'proxy', image: 'proxy:1'}}]",
    );
    let limits = configuration(
        "Object{spec: Object.spec{containers: object.spec.containers.filter(c, !has(c.resources.limits)).map(c, \
         Object.spec.containers{name: c.name, resources: Object.spec.containers.resources{limits: {'memory': '64Mi'}}})}}",
    );
    let environment = configuration(
        "Object{spec: Object.spec{containers: [Object.spec.containers{name: 'b', image: 'b:2', \
         env: [Object.spec.containers.env{name: 'B', value: 'set'}, Object.spec.containers.env{name: 'Z', value: 'z'}]}]}}",
    );
    let count = configuration(
        "Object{spec: Object.spec{replicas: variables.count + 1, template: Object.spec.template{\
         metadata: Object.spec.template.metadata{labels: {'count': string(variables.count)}}}}}",
    );
    let atomic = configuration(
        "Object{spec: Object.spec{tolerations: [Object.spec.tolerations{key: 'a', operator: 'Exists'}]}}",
    );
    let guarded = patch(
        "[JSONPatch{op: 'add', path: '/metadata/labels/' + jsonpatch.escapeKey('example.com/seen'), value: 'yes'}, \
         JSONPatch{op: 'test', path: '/data/a', value: '1'}, JSONPatch{op: 'move', from: '/data/a', path: '/data/moved'}]",
    );
    let remove = patch("[JSONPatch{op: 'remove', path: '/data/b'}]");
    let parameters = json!({
        "paramKind": {"apiVersion": "v1", "kind": "ConfigMap"},
        "mutations": [configuration("Object{data: params.data}")],
    });
    let by_name = json!({"paramRef": {"name": "first", "parameterNotFoundAction": "Deny"}});
    let selector = json!({"matchLabels": {"parameters": "yes"}});
    let by_selector = json!({"paramRef": {"selector": selector, "parameterNotFoundAction": "Allow"}});
    let echo = annotate("echo", "object.metadata.?annotations.?said.orValue('nothing')");
    vec![
        plain("append", "pods", &[append]),
        plain(
            "limits",
            "pods",
            &[limits, annotate("limited", "string(object.spec.containers.all(c, has(c.resources.limits)))")],
        ),
        plain("environment", "pods", &[environment]),
        plain("atomic", "pods", &[atomic]),
        plain("guarded", "configmaps", &[guarded]),
        plain("remove", "configmaps", std::slice::from_ref(&remove)),
        plain("mistyped", "configmaps", &[patch("[JSONPatch{op: 'add', path: '/immutable', value: 'yes'}]")]),
        plain("namespace", "configmaps", &[annotate("tier", "namespaceObject.metadata.labels.tier")]),
        (
            "ignored",
            "configmaps",
            json!({"failurePolicy": "Ignore", "mutations": [remove, annotate("after", "'yes'")]}),
            json!({}),
        ),
        ("by-name", "configmaps", parameters.clone(), by_name),
        ("by-selector", "configmaps", parameters, by_selector),
        ("again", "configmaps", json!({"reinvocationPolicy": "IfNeeded", "mutations": [echo]}), json!({})),
        (
            "again",
            "configmaps",
            json!({"reinvocationPolicy": "IfNeeded", "mutations": [annotate("said", "'hello'")]}),
            json!({}),
        ),
        (
            "count",
            "deployments",
            json!({
                "matchConditions": [{"name": "several", "expression": "size(object.spec.template.spec.containers) > 1"}],
                "variables": [{"name": "count", "expression": "size(object.spec.template.spec.containers)"}],
                "mutations": [count],
            }),
            json!({"matchResources": {"namespaceSelector": {"matchLabels": {"tier": "prod"}}}}),
        ),
        plain("last", "configmaps", &[annotate("last", "'yes'")]),
    ]
}

fn yaml() -> String {
    let pairs = policies().into_iter().zip(10..).flat_map(|((case, resource, spec, binding), number)| {
        let name = format!("m{number}-{case}");
        let rule = json!({"apiGroups": ["", "apps"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]});
        let constraints = json!({"resourceRules": [rule], "objectSelector": {"matchLabels": {"case": case}}});
        let spec = merged(json!({"matchConstraints": constraints, "reinvocationPolicy": "Never"}), spec);
        [("MutatingAdmissionPolicy", spec), ("MutatingAdmissionPolicyBinding", merged(binding, json!({"policyName": name})))]
            .map(|(kind, spec)| {
                json!({"apiVersion": "admissionregistration.k8s.io/v1beta1", "kind": kind, "metadata": {"name": name}, "spec": spec})
            })
    });
    documents(&pairs.collect::<Vec<_>>())
}

fn some_of<const N: usize>(rng: &mut Rng, mut names: [&'static str; N], least: usize) -> Vec<&'static str> {
    rng.shuffle(&mut names);
    names[..rng.usize(least..=N)].to_vec()
}

fn random_object(rng: &mut Rng, resource: &str) -> Value {
    if resource == "configmaps" {
        let data: Value =
            some_of(rng, ["a", "b", "c"], 0).into_iter().map(|key| (key, rng.u8(1..3).to_string())).collect();
        return merged(bare("ConfigMap", "default", "subject"), json!({"data": data}));
    }
    let containers = some_of(rng, ["a", "b", "c"], 1).into_iter().map(|name| {
        let env = some_of(rng, ["A", "B", "C"], 0).into_iter().map(|name| json!({"name": name, "value": "own"}));
        let env = Value::from_iter(env);
        let limits = rng.bool().then(|| json!({"limits": {"cpu": "1"}}));
        merged(container(name, "app:1"), json!({"env": env, "resources": limits}))
    });
    let pod = merged(pod("subject"), json!({"spec": {"containers": Value::from_iter(containers)}}));
    if resource == "pods" { pod } else { workload("Deployment", &pod) }
}

fn subjects() -> Vec<Value> {
    let (mut rng, mut all) = (Rng::with_seed(14), Vec::new());
    for (case, resource, ..) in policies() {
        for namespace in ["default", "prod"].repeat(4) {
            all.push(labelled(in_namespace(random_object(&mut rng, resource), namespace), json!({"case": case})));
        }
    }
    all
}

fn ask(cluster: &Cluster) -> Answers {
    subjects().into_iter().map(|object| (object.clone(), cluster.dry_run(&object).map(comparable))).collect()
}

pub fn ask_the_api_server(cluster: &Cluster) -> Answers {
    cluster.add_namespace("prod", json!({"tier": "prod"}));
    for name in ["first", "second"] {
        let parameters = merged(bare("ConfigMap", "prod", name), json!({"data": {name: "given"}}));
        cluster.put(&labelled(parameters, json!({"parameters": "yes"})));
    }
    let change = |verb: &str, in_force: bool| {
        cluster.kubectl(&[verb, "--filename=-"]).stdin(yaml()).run().expect_code(0);
        for (case, sign) in [("last", "/metadata/annotations/last"), ("by-name", "/data/first")] {
            let probe = labelled(bare("ConfigMap", "prod", "probe"), json!({"case": case}));
            wait_for("the policies to change", || {
                let stored = cluster.dry_run(&probe)?;
                if stored.pointer(sign).is_some() == in_force { Ok(()) } else { Err(stored.to_string()) }
            });
        }
    };
    let untouched = ask(cluster);
    change("create", true);
    let answers = ask(cluster);
    change("delete", false);
    let refused = answers.iter().filter(|(_, answer)| answer.is_err()).count();
    let changed = answers.iter().zip(&untouched).filter(|(one, other)| one.1.is_ok() && one != other).count();
    assert!(refused > 15 && changed > 55, "of {}, {refused} were refused and {changed} changed", answers.len());
    answers
}

pub fn ask_stile(cluster: &Cluster, installation: &Installation, expected: &Answers) {
    enact_imported(cluster, installation, &yaml());
    wait_for("Stile to agree with the API server", || {
        let mut differences =
            expected.iter().zip(ask(cluster)).filter(|((_, theirs), (_, ours))| match (theirs, ours) {
                (Err(_), Err(ours)) => !ours.contains("denied the request"),
                _ => theirs != ours,
            });
        let Some(((object, theirs), (_, ours))) = differences.next() else { return Ok(()) };
        let others =
            Vec::from_iter(differences.map(|((object, _), _)| object["metadata"]["labels"]["case"].to_string()));
        let [theirs, ours] = [theirs, &ours].map(|answer| answer.as_ref().map_or_else(Clone::clone, Value::to_string));
        Err(format!("{object}\n  the API server: {theirs}\n  Stile: {ours}\n  and in the cases {}", others.join(" ")))
    });
}
