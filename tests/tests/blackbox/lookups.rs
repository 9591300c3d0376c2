//! Capabilities, and the objects that lookups find.

use serde_json::{Value, json};
use stile_tests::objects::{builtin, create, documents, ingress, pod, pod_with_container, with_spec};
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
