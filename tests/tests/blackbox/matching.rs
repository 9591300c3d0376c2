//! Policies that would seem to be in force and never fire, and those that read one version of a kind.

use serde_json::{Value, json};
use stile_tests::objects::{
    bare, builtin, create, definition, documents, labelled, merged, namespace, pod, team_policy, update, with_request,
    with_spec,
};
use stile_tests::{Output, Workspace, assert_mentions, stile};

pub fn rule(name: &str, expression: &str, matching: Value) -> Value {
    with_spec(builtin(name, "cel", json!({"validations": [{"expression": expression}]})), json!({"match": matching}))
}

pub fn autoscaler(version: &str, percent: Option<u32>) -> Value {
    let target = json!({"type": "Utilization", "averageUtilization": percent});
    let metrics = percent.map(|_| json!([{"type": "Resource", "resource": {"name": "cpu", "target": target}}]));
    let aim =
        if version == "v1" { json!({"targetCPUUtilizationPercentage": percent}) } else { json!({"metrics": metrics}) };
    let spec =
        json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 3});
    let fields = json!({"apiVersion": format!("autoscaling/{version}"), "spec": merged(spec, aim)});
    merged(bare("HorizontalPodAutoscaler", "default", "web"), fields)
}

/// A ValidatingAdmissionPolicy for every operation on `group/version/resource`, and its binding.
fn admission_policy(resource: &str, expression: &str, binding: Value) -> [Value; 2] {
    let parts: Vec<&str> = resource.splitn(3, '/').collect();
    let rule =
        json!({"apiGroups": [parts[0]], "apiVersions": [parts[1]], "resources": [parts[2]], "operations": ["*"]});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": expression}]});
    let binding = json!({"policyName": "a", "validationActions": ["Deny"], "matchResources": binding});
    [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)].map(|(kind, spec)| {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec})
    })
}

fn check(policies: &[Value], objects: &[Value], args: &[&str]) -> Output {
    let files = Workspace::new();
    files.write("policies.yaml", documents(policies));
    files.stile(&["check", "-c", "policies.yaml", "-"]).args(args).stdin(documents(objects)).run()
}

/// The check and the message of each finding, by the name of its policy.
fn lint(policies: &[Value]) -> Vec<(String, String)> {
    let report = stile(&["lint", "-o", "json", "-"]).stdin(documents(policies)).run().expect_code(0).json();
    let text = |finding: &Value, key: &str| finding[key].as_str().unwrap().to_owned();
    let findings =
        report["findings"].as_array().unwrap().iter().filter(|finding| finding["check"] != "unguarded-label");
    findings.map(|it| (text(it, "name"), format!("{}: {}", text(it, "check"), text(it, "message")))).collect()
}

/// Each policy is to have one finding with these words, or none if there are none.
#[track_caller]
fn assert_lints(cases: &[(Value, &[&str])]) {
    let named = |(at, (policy, _)): (usize, &(Value, &[&str]))| {
        merged(policy.clone(), json!({"metadata": {"name": format!("p{at}")}}))
    };
    let findings = lint(&cases.iter().enumerate().map(named).collect::<Vec<_>>());
    for (at, (policy, words)) in cases.iter().enumerate() {
        let own: Vec<&String> =
            findings.iter().filter(|(name, _)| *name == format!("p{at}")).map(|(_, text)| text).collect();
        assert_eq!(own.len(), usize::from(!words.is_empty()), "{own:?} for {policy}");
        own.iter().for_each(|text| assert_mentions(text, words));
    }
}

fn subresource(path: &str, operation: &str, object: Value) -> Value {
    let parts: Vec<&str> = path.split('/').collect();
    let resource = json!({"group": parts[0], "resource": parts[1]});
    with_request(
        create(&object),
        json!({"operation": operation, "resource": resource, "subResource": parts[2], "namespace": "default", "name": "web"}),
    )
}

fn exec() -> Value {
    subresource("/pods/exec", "CONNECT", json!({"apiVersion": "v1", "kind": "PodExecOptions", "command": ["sh"]}))
}

#[test]
fn lint_says_why_a_policy_never_fires() {
    const NEVER: &str = "the policy never fires";
    let on = |matching: Value| rule("a", "false", matching);
    let kinds = |kinds: &[&str]| on(json!({"kinds": kinds}));
    let resource = |group: &str, version: &str, name: &str| {
        on(json!({"resourceRules": [{"apiGroups": [group], "apiVersions": [version], "resources": [name]}]}))
    };
    assert_lints(&[
        (kinds(&["StatefullSet"]), &["unknown-kind", NEVER, "did you mean apps/StatefulSet"]),
        (kinds(&["Configmap"]), &[NEVER, "core/ConfigMap"]),
        (kinds(&["Ingresses"]), &[NEVER, "networking.k8s.io/Ingress"]),
        (kinds(&["apps/Job"]), &[NEVER, "batch/Job"]),
        (kinds(&["extensions/Ingress"]), &[NEVER, "networking.k8s.io/Ingress"]),
        (kinds(&["rbac.k8s.io/Role"]), &[NEVER, "rbac.authorization.k8s.io/Role"]),
        (kinds(&["networking.io/Ingress"]), &[NEVER, "networking.k8s.io/Ingress"]),
        (kinds(&["core/Eviction"]), &[NEVER, "/Eviction"]),
        (kinds(&["app/*"]), &[NEVER, "apps/*"]),
        (kinds(&["batch/Widget"]), &[NEVER, "no kind batch/Widget"]),
        (with_spec(kinds(&["Servcie"]), json!({"mode": "audit"})), &[NEVER, "core/Service"]),
        (kinds(&["Pod", "CronJbo"]), &["unknown-kind: there is no kind CronJbo"]),
        (kinds(&["ValidatingWebhookConfiguration"]), &["never-sent", NEVER, "sends no webhook"]),
        (kinds(&["admissionregistration.k8s.io/*"]), &[NEVER, "sends no webhook"]),
        (kinds(&["StileConfig"]), &[NEVER, "no policy judges"]),
        (kinds(&["ComponentStatus"]), &[NEVER, "only ever read"]),
        (on(json!({"kinds": ["PodExecOptions"], "operations": ["CREATE"]})), &[NEVER, "only with CONNECT"]),
        (on(json!({"kinds": ["Pod"], "operations": ["CONNECT"]})), &[NEVER, "the policy is for CONNECT"]),
        (on(json!({"kinds": ["Scale"], "objectSelector": {"matchLabels": {"a": "b"}}})), &[NEVER, "no labels"]),
        (on(json!({"kinds": ["ClusterRole"], "namespaces": ["a"]})), &[NEVER, "no namespace"]),
        (team_policy(kinds(&["Node"]), "a"), &[NEVER, "no namespace"]),
        (on(json!({"namespaces": ["kube-system"]})), &[NEVER, "bypassNamespaces"]),
        (on(json!({"kinds": ["Pod"], "subresources": ["exce"]})), &["unknown-kind: none", "exce"]),
        (on(json!({"kinds": ["Pod"], "subresources": ["log"]})), &["never-sent: log"]),
        (on(json!({"kinds": ["Pod"], "subresources": ["eviction"], "operations": ["DELETE"]})), &["only with CREATE"]),
        (
            with_spec(resource("batch", "v1", "jobs"), json!({"match": {"kinds": ["Deployment"]}})),
            &[NEVER, "leave out"],
        ),
        (
            on(
                json!({"kinds": ["Pod"], "subresources": ["exec"], "operations": ["CONNECT"], "objectSelector": {"matchLabels": {"a": "b"}}}),
            ),
            &[NEVER, "no labels"],
        ),
        (resource("apps", "v1", "deploymnets"), &[NEVER, "did you mean deployments"]),
        (resource("autoscaling", "v2beta2", "horizontalpodautoscalers"), &[NEVER, "not in v2beta2"]),
        (resource("example.com", "v1", "widgets"), &[]),
        (kinds(&["Certificate", "serving.knative.dev/Service", "gateway.networking.k8s.io/*", "Route"]), &[]),
        (kinds(&["core/Pod", "apps/Pod", "core/Deployment", "apps/Deployment"]), &[]),
        (kinds(&["PodExecOptions", "Scale", "Eviction", "TokenRequest", "Binding", "Lease", "Exemption"]), &[]),
        (on(json!({"kinds": ["Pod"], "subresources": ["exec"], "operations": ["CONNECT"]})), &[]),
        (on(json!({"kinds": ["Namespace"], "namespaces": ["kube-*"]})), &[]),
    ]);
}

#[test]
fn check_and_import_say_so_too() {
    let policies = [rule("typo", "false", json!({"kinds": ["Pdo"]}))];
    let output = check(&policies, &[pod("a")], &[]).expect_code(0);
    assert_mentions(&output.stderr, &["policies.yaml:2: ClusterWasmPolicy typo", "never fires", "core/Pod"]);
    check(&policies, &[pod("a")], &["--fail-on", "warn"]).expect_code(1);

    let crd = definition("example.com/v1", "Gadget", "Namespaced", json!({"type": "object"}));
    let output = check(&[rule("typo", "false", json!({"kinds": ["example.com/Gadegt"]}))], &[crd], &[]);
    assert_mentions(&output.expect_code(0).stderr, &["did you mean example.com/Gadget"]);

    for (resource, words) in [
        ("apps/v1/deploymnets", ["note", "never fires"]),
        ("admissionregistration.k8s.io/v1/validatingwebhookconfigurations", ["loss", "keep the original"]),
        ("*/*/*", ["note", "leader elections"]),
    ] {
        let import =
            stile(&["import", "--report", "-"]).stdin(documents(&admission_policy(resource, "false", json!({}))));
        assert_mentions(&import.run().expect_code(0).stdout, &words);
    }
}

#[test]
fn what_comes_only_with_connect_is_judged_when_it_is_named() {
    for (matching, code) in [
        (json!({"kinds": ["PodExecOptions"]}), 1),
        (json!({"kinds": ["Pod"], "subresources": ["exec"]}), 1),
        (json!({"kinds": ["PodAttachOptions", "Pod"]}), 0),
        (json!({"subresources": ["*"]}), 0),
        (json!({"kinds": ["PodExecOptions"], "operations": ["CREATE"]}), 0),
    ] {
        check(&[rule("a", "false", matching)], &[exec()], &[]).expect_code(code);
    }
}

#[test]
fn lint_names_a_rule_that_kubectl_scale_goes_round() {
    const GAP: &[&str] = &["unguarded-scale", "kubectl scale"];
    let cap = |matching: Value| rule("a", "object.spec.?replicas.orValue(1) < 5", matching);
    let deployments = json!({"kinds": ["Deployment"]});
    let of = |module: &str, settings: Value| with_spec(builtin("a", module, settings), json!({"match": deployments}));
    let rego = "package a\nviolation[{\"msg\": \"no\"}] { input.review.object.spec[\"replicas\"] > 5 }";
    let worded = json!({"validations": [{"expression": "true", "message": "see spec.replicas"}]});
    assert_lints(&[
        (cap(deployments.clone()), GAP),
        (cap(json!({})), &["Deployment, ReplicaSet"]),
        (of("rego", json!({"rego": rego})), GAP),
        (of("pattern", json!({"pattern": {"spec": {"=(replicas)": "<5"}}})), GAP),
        (
            cap(
                json!({"kinds": ["Deployment"], "subresources": ["scale"], "objectSelector": {"matchLabels": {"a": "b"}}}),
            ),
            &["no labels"],
        ),
        (cap(json!({"kinds": ["ReplicationController"], "subresources": ["scale"]})), &[]),
        (cap(json!({"kinds": ["DaemonSet"]})), &["unknown-field", "DaemonSet has no field spec.replicas"]),
        (rule("a", "object.status.replicas < 5", deployments.clone()), &[]),
        (of("cel", worded), &[]),
    ]);
    assert_lints(&[(cap(deployments.clone()), &[]), (cap(json!({"kinds": ["Scale"]})), &[])]);
}

#[test]
fn the_manuals_caps_on_replicas_hold_against_kubectl_scale() {
    let blocks =
        include_str!("../../../docs/policies.md").split("```yaml\n").filter_map(|text| text.split("```").next());
    let mut examples: Vec<&str> = blocks.filter(|block| block.contains("{name: few-replicas}")).collect();
    examples.push(include_str!("../../../examples/admission-policy.yaml"));
    assert!(examples.len() >= 3);
    let scale =
        |spec: Value| merged(bare("Scale", "default", "web"), json!({"apiVersion": "autoscaling/v1", "spec": spec}));
    for example in examples {
        let files = Workspace::new();
        files.write("policy.yaml", example);
        files.stile(&["lint", "--fail-on", "warn", "policy.yaml"]).run().expect_code(0);
        for (spec, code) in [(json!({"replicas": 500}), 1), (json!({"replicas": 3}), 0), (json!({}), 0)] {
            let review = subresource("apps/deployments/scale", "UPDATE", scale(spec));
            let review = with_request(review, json!({"oldObject": scale(json!({"replicas": 2}))}));
            files.stile(&["check", "-c", "policy.yaml", "-"]).stdin(review.to_string()).run().expect_code(code);
        }
    }
}

#[test]
fn an_admission_policy_selects_as_the_api_server_does() {
    let in_prod = json!({"namespaceSelector": {"matchLabels": {"env": "prod"}}});
    let (prod, other) = (namespace("a", json!({"env": "prod"})), namespace("a", json!({"env": "dev"})));
    let unmarked = json!({"objectSelector": {"matchExpressions": [{"key": "debug", "operator": "DoesNotExist"}]}});
    let of_group =
        |kind: &str, group: &str| merged(bare(kind, "default", "a"), json!({"apiVersion": format!("{group}/v1")}));
    let lease = labelled(of_group("Lease", "coordination.k8s.io"), json!({"a": "b"}));
    let obsolete = json!({"apiGroups": [""], "apiVersions": ["v1beta1"], "resources": ["pods"], "operations": ["*"]});
    for (resource, binding, request, code) in [
        ("/v1/namespaces", &in_prod, update(&prod, &other), 0),
        ("/v1/namespaces", &in_prod, update(&other, &prod), 1),
        ("/v1/namespaces/status", &in_prod, with_request(update(&prod, &other), json!({"subResource": "status"})), 1),
        ("/v1/pods/exec", &unmarked, exec(), 0),
        ("/v1/pods/exec", &json!({}), exec(), 1),
        ("*/*/leases", &json!({}), create(&lease), 1),
        ("*/*/*", &json!({}), create(&lease), 1),
        ("*/*/*", &json!({}), create(&of_group("ValidatingAdmissionPolicyBinding", "admissionregistration.k8s.io")), 0),
        ("authentication.k8s.io/v1/*", &json!({}), create(&of_group("TokenReview", "authentication.k8s.io")), 0),
        ("/v1/bindings", &json!({}), subresource("/pods/binding", "CREATE", bare("Binding", "default", "a")), 0),
        ("/v1/pods", &json!({"excludeResourceRules": [obsolete]}), create(&pod("a")), 1),
    ] {
        let output = check(&admission_policy(resource, "false", binding.clone()), &[request], &[]);
        assert_eq!(output.code, code, "{resource} with {binding}: {}{}", output.stdout, output.stderr);
    }
}

#[test]
fn an_admission_policy_sees_the_version_that_it_names() {
    for (version, expression) in [
        ("v2", "object.spec.metrics.all(m, m.resource.target.averageUtilization < 70)"),
        ("v1", "object.spec.?targetCPUUtilizationPercentage.orValue(80) < 70"),
    ] {
        let policy =
            admission_policy(&format!("autoscaling/{version}/horizontalpodautoscalers"), expression, json!({}));
        let objects = [("v1", Some(60)), ("v1", Some(99)), ("v1", None), ("v2", Some(60)), ("v2", Some(99))];
        let objects = objects.map(|(sent, percent)| autoscaler(sent, percent));
        let results = check(&policy, &objects, &["-o", "json"]).expect_code(1).results();
        let counts: Vec<usize> = results.iter().map(|result| result["violations"].as_array().unwrap().len()).collect();
        assert_eq!(counts, [0, 1, 1, 0, 1], "{results:?}");
    }
    let removed = admission_policy("autoscaling/v2beta2/horizontalpodautoscalers", "false", json!({}));
    assert_mentions(&check(&removed, &[autoscaler("v2", None)], &[]).expect_code(0).stderr, &["never fires"]);

    let mut crd = definition("example.com/v1", "Redis", "Namespaced", json!({"type": "object"}));
    crd["spec"]["names"]["plural"] = "redis".into();
    let newer = merged(crd["spec"]["versions"][0].clone(), json!({"name": "v2", "storage": false}));
    crd["spec"]["versions"].as_array_mut().unwrap().push(newer);
    let redis = merged(bare("Redis", "default", "a"), json!({"apiVersion": "example.com/v1"}));
    let policy = admission_policy("example.com/v2/redis", "object.apiVersion != 'example.com/v2'", json!({}));
    assert_mentions(&check(&policy, &[crd.clone(), redis.clone()], &[]).expect_code(1).stdout, &["failed expression"]);
    let by_webhook = with_spec(crd, json!({"conversion": {"strategy": "Webhook"}}));
    let output = check(&policy, &[by_webhook, redis], &[]).expect_code(1);
    assert_mentions(&output.stdout, &["it reads example.com/v2, and this is example.com/v1"]);
}
