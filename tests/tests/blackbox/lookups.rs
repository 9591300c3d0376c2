//! Capabilities, and the objects that lookups find.

use serde_json::{Value, json};
use stile_tests::objects::{
    bare, builtin, create, definition, documents, ingress, merged, namespace, pod, pod_with_container, with_spec,
};
use stile_tests::{Output, Server, Workspace, assert_mentions, hostile};

fn allowing(policy: Value, kinds: &[&str]) -> Value {
    with_spec(policy, json!({"capabilities": {"lookup": kinds}}))
}

fn check(policy: Value, context: &[Value], inputs: &[Value]) -> Output {
    let workspace = Workspace::new();
    workspace.write("policy.yaml", policy.to_string());
    workspace.write("context.yaml", documents(context));
    workspace.write("input.yaml", documents(inputs));
    workspace.stile(&["check", "-c", "policy.yaml", "--context", "context.yaml", "-o", "json", "input.yaml"]).run()
}

#[test]
fn check_finds_the_context_and_the_inputs_that_it_allowed() {
    let policy = allowing(builtin("hosts", "unique-ingress-host", json!({})), &["networking.k8s.io/Ingress"]);
    let inputs =
        [ingress("a", "old.test"), ingress("b", "new.test"), ingress("c", "new.test"), ingress("old", "old.test")];
    let results = check(policy, &[ingress("old", "old.test")], &inputs).expect_code(1).results();
    assert_eq!(results.iter().map(|result| result["allowed"] == true).collect::<Vec<_>>(), [false, true, false, true]);
}

#[test]
fn pods_without_names_add_up() {
    let policy = allowing(builtin("quota", "namespace-quota", json!({"hard": {"memory": "1Gi"}})), &["Pod"]);
    let mut worker = pod_with_container("worker", json!({"resources": {"limits": {"memory": "400Mi"}}}));
    worker["metadata"] = json!({"generateName": "worker-"});
    let results = check(policy, &[], &[worker.clone(), worker.clone(), worker]).expect_code(1).results();
    assert_eq!(results.iter().map(|result| result["allowed"] == true).collect::<Vec<_>>(), [true, true, false]);
}

#[test]
fn a_groups_sum_follows_new_and_replaced_pods_in_each_of_its_namespaces() {
    let settings = json!({"hard": {"cpu": 4}, "namespaceSelector": {"matchLabels": {"unit": "shop"}}});
    let policy = allowing(builtin("quota", "namespace-quota", settings), &["Pod", "Namespace"]);
    let asking = |(namespace, name, cpu): (&str, &str, u32)| {
        let pod = pod_with_container(name, json!({"resources": {"requests": {"cpu": cpu}}}));
        merged(pod, json!({"metadata": {"namespace": namespace}}))
    };
    let units = [("a", "shop"), ("b", "shop"), ("c", "lab")].map(|(name, unit)| namespace(name, json!({"unit": unit})));
    let context = [&units[..], &[("a", "old", 2), ("c", "large", 9)].map(asking)].concat();
    let inputs =
        [("b", "one", 2), ("b", "two", 1), ("a", "old", 1), ("b", "two", 1), ("a", "new", 1), ("c", "free", 9)];
    let results = check(policy, &context, &inputs.map(asking)).expect_code(1).results();
    let allowed: Vec<bool> = results.iter().map(|result| result["allowed"] == true).collect();
    assert_eq!(allowed, [true, false, true, true, false, true]);
}

#[test]
fn a_policy_that_withholds_what_its_module_needs_does_not_load() {
    let policy = || builtin("hosts", "unique-ingress-host", json!({}));
    let refused = |policy| check(policy, &[], &[pod("web")]).expect_code(2).stderr;
    assert_mentions(
        &refused(allowing(policy(), &["Pod"])),
        &["spec.capabilities", "lookup: [networking.k8s.io/Ingress]"],
    );
    assert_mentions(&refused(allowing(policy(), &["*"])), &["spec.capabilities.lookup", "wildcard"]);
}

#[test]
fn each_call_needs_both_the_modules_request_and_the_operators_leave() {
    let everything = json!({"capabilities": {"lookup": ["Secret"], "imageSignatures": true}});
    let unasked =
        |app: &str, behaviour| with_spec(hostile::policy_for(app, app, "validate", behaviour), everything.clone());
    let quota = builtin("quota", "namespace-quota", json!({"hard": {"pods": 9}}));
    let unallowed = with_spec(
        allowing(quota, &["Secret"]),
        // With the kind named, it would be refused at load.
        json!({"match": {"kinds": ["core/*"], "objectSelector": {"matchLabels": {"app": "count"}}}}),
    );
    let policies = [
        unasked("peek", json!({"lookup": "Secret"})),
        unasked("dial", json!({"verifyImage": "127.0.0.1:1/a"})),
        unallowed,
    ];
    let server = hostile::server(&policies).start();
    server.validate(&create(&pod("peek"))).expect_denied(&["Secret", "does not ask for"]);
    server.validate(&create(&pod("dial"))).expect_denied(&["without the capability imageSignatures"]);
    server.validate(&create(&pod("count"))).expect_denied(&["Pod", "capabilities.lookup does not allow"]);
}

#[test]
fn serve_follows_its_context() {
    let policy = allowing(builtin("hosts", "unique-ingress-host", json!({})), &["Ingress"]);
    let builder =
        Server::builder().config(&policy.to_string()).file("context.yaml", ingress("old", "a.test").to_string());
    let server = builder.args(["--context", "context.yaml"]).start();
    let review = create(&ingress("new", "a.test"));
    server.validate(&review).expect_denied(&["default/old"]);
    server.workspace.write("context.yaml", "{apiVersion: v1, kind: List, items: []}");
    stile_tests::wait_until("the host to be free", || server.validate(&review).allowed);
}

#[test]
fn a_resource_is_found_by_its_name() {
    let mouse =
        json!({"apiVersion": "example.com/v1", "kind": "Mouse", "metadata": {"name": "a", "namespace": "default"}});
    let mut crd = definition("example.com/v1", "Mouse", "Namespaced", json!({"type": "object"}));
    crd["spec"]["names"]["plural"] = "mice".into();
    let finding = |resource: &str, allowed: &str| {
        let expression = format!("resource.List('example.com/v1', '{resource}', 'default').items.size() == 1");
        allowing(
            builtin("mice", "cel", json!({"kyverno": {}, "validations": [{"expression": expression}]})),
            &[allowed],
        )
    };
    for allowed in ["example.com/mice", "example.com/Mouse"] {
        check(finding("mice", allowed), &[crd.clone(), mouse.clone()], &[pod("web")]).expect_code(0);
    }
    let context = [mouse];
    check(finding("mouses", "example.com/mouses"), &context, &[pod("web")]).expect_code(0);
    let refused = check(finding("mouses", "example.com/rats"), &context, &[pod("web")]).expect_code(1);
    assert_mentions(&refused.stdout, &["capabilities.lookup does not allow"]);
}

#[test]
fn an_audit_annotation_holds_nothing_of_a_secret() {
    let settings = json!({"auditAnnotations": [{"key": "data", "valueExpression": "string(object.data.word)"}]});
    let policy = with_spec(builtin("note", "cel", settings), json!({"match": {"kinds": ["ConfigMap", "Secret"]}}));
    let server = Server::start(&policy.to_string());
    for (kind, written) in [("ConfigMap", "aGk="), ("Secret", "[redacted]")] {
        let object = merged(bare(kind, "default", "a"), json!({"data": {"word": "aGk="}}));
        assert_eq!(server.validate(&create(&object)).response["auditAnnotations"], json!({"note_data": written}));
        server.mutate(&create(&object)).expect_unchanged();
    }
    // Its settings have no use for the module's other hook.
    let runs = |hook| server.metric(&format!(r#"stile_policy_evaluations_total{{policy="note",hook="{hook}"}}"#));
    assert_eq!([runs("mutate"), runs("validate")], [None, Some(2.0)]);
}
