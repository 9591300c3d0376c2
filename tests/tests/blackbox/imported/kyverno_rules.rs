//! The rules of a ClusterPolicy that have variables, read the cluster or mutate.

use serde_json::{Value, json};
use stile_tests::objects::{bare, documents, labelled, merged, pod, workload};
use stile_tests::{Workspace, assert_mentions};

fn policy(kind: &str, rules: Value) -> Value {
    let rules = rules.as_array().unwrap().iter().enumerate().map(|(at, rule)| {
        // Against the order of their names.
        let name = format!("r{}", 9 - at);
        merged(json!({"name": name, "match": {"any": [{"resources": {"kinds": [kind]}}]}}), rule.clone())
    });
    let spec = json!({"validationFailureAction": "Enforce", "rules": rules.collect::<Value>()});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": "p"}, "spec": spec})
}

fn check(policies: &[&Value], context: &[&Value], objects: &[&Value]) -> Vec<Value> {
    let workspace = Workspace::new();
    workspace.write("policies.yaml", documents(policies.iter().copied()));
    workspace.write("context.yaml", documents(context.iter().copied().chain([&bare("ConfigMap", "default", "none")])));
    workspace.write("objects.yaml", documents(objects.iter().copied()));
    let arguments = ["check", "-c", "policies.yaml", "--context", "context.yaml", "-o", "json", "objects.yaml"];
    workspace.stile(&arguments).run().results()
}

fn messages(result: &Value) -> Vec<&str> {
    result["violations"].as_array().into_iter().flatten().map(|one| one["message"].as_str().unwrap()).collect()
}

fn annotate(annotations: Value) -> Value {
    json!({"mutate": {"patchStrategicMerge": {"metadata": {"annotations": annotations}}}})
}

fn say(message: &str) -> Value {
    json!({"validate": {"message": message, "deny": {}}})
}

#[test]
fn mutations_run_in_the_order_of_their_rules_and_reach_templates() {
    let second = annotate(json!({"second": "after {{ request.object.metadata.annotations.first }}"}));
    let rules =
        json!([annotate(json!({"first": "one"})), second, say("{{ request.object.metadata.annotations.second }}")]);
    let app = pod("a");
    let results =
        check(&[&policy("Pod", rules)], &[], &[&app, &workload("Deployment", &app), &workload("CronJob", &app)]);
    assert_eq!(results.iter().map(messages).collect::<Vec<_>>(), [["after one"]; 3]);
    assert_eq!(results[1]["violations"][0]["policy"], "p.autogen-r7");
}

#[test]
fn with_apply_rules_one_only_the_first_rule_that_applies_does() {
    let gold = json!({"preconditions": [{"key": "{{ request.name }}", "operator": "Equals", "value": "gold"}]});
    let tier = "{{ request.object.metadata.annotations }}";
    let rules = json!([
        merged(annotate(json!({"gold": "1"})), gold.clone()),
        annotate(json!({"plain": "1"})),
        merged(say(&format!("first {tier}")), gold),
        say(&format!("second {tier}")),
    ]);
    let one = merged(policy("Secret", rules), json!({"spec": {"applyRules": "One"}}));
    let results = check(&[&one], &[], &[&bare("Secret", "default", "gold"), &bare("Secret", "default", "other")]);
    assert_eq!(
        results.iter().map(messages).collect::<Vec<_>>(),
        [[r#"first {"gold":"1"}"#], [r#"second {"plain":"1"}"#]]
    );
}

#[test]
fn a_context_reads_the_cluster_and_a_policy_only_its_own_namespace() {
    let call =
        |path: &str| json!({"urlPath": path, "jmesPath": "items[].metadata.name || data.size", "default": "none"});
    let context = json!([
        {"name": "map", "configMap": {"name": "b", "namespace": "{{ request.namespace }}"}},
        {"name": "one", "apiCall": call("/api/v1/namespaces/shop/configmaps/b")},
        {"name": "absent", "apiCall": call("/api/v1/namespaces/shop/configmaps/z")},
        {"name": "labelled", "apiCall": call("/api/v1/configmaps?labelSelector=tier in (x,y),!old")},
        {"name": "named", "apiCall": call("/api/v1/configmaps?fieldSelector=metadata.name%3Db,metadata.namespace!=lab")},
        {"name": "global", "globalReference": {"name": "maps.names", "jmesPath": "length(@)"}},
    ]);
    let message = "{{ map.data.size }} {{ one }} {{ absent }} {{ labelled }} {{ named }} {{ global }}";
    let reading = policy("Secret", json!([merged(say(message), json!({"context": context}))]));
    let spec = json!({
        "kubernetesResource": {"version": "v1", "resource": "configmaps", "namespace": "shop"},
        "projections": [{"name": "names", "jmesPath": "[].metadata.name"}],
    });
    let global = json!({"apiVersion": "kyverno.io/v2", "kind": "GlobalContextEntry", "metadata": {"name": "maps"}, "spec": spec});
    let maps = [
        labelled(bare("ConfigMap", "shop", "a"), json!({"tier": "x"})),
        merged(bare("ConfigMap", "shop", "b"), json!({"data": {"size": "7"}})),
        labelled(bare("ConfigMap", "lab", "b"), json!({"tier": "y", "old": ""})),
    ];
    let secret = bare("Secret", "shop", "s");
    let results = check(&[&reading, &global], &maps.each_ref(), &[&secret]);
    assert_eq!(messages(&results[0]), [r#"7 7 none ["a"] ["b"] 2"#]);

    let context = json!([{"name": "map", "configMap": {"name": "b", "namespace": "lab"}}]);
    let prying =
        policy("Secret", json!([merged(annotate(json!({"a": "{{ map.data }}"})), json!({"context": context}))]));
    let prying = merged(prying, json!({"kind": "Policy", "metadata": {"namespace": "shop"}}));
    let results = check(&[&prying], &maps.each_ref(), &[&secret]);
    assert_mentions(&results[0].to_string(), &["may read only its own namespace, shop"]);
}

#[test]
fn in_a_suite_only_a_rule_that_enforces_lets_an_old_violation_pass() {
    for (action, result) in [("Enforce", "skip"), ("Audit", "fail")] {
        let rule = json!({"validate": {"failureAction": action, "pattern": {"metadata": {"labels": {"team": "?*"}}}}});
        // A suite's requester has no groups, and so no list of them.
        let no_list = json!({"key": "{{ to_string(request.userInfo.groups) }}", "operator": "Equals", "value": "null"});
        let rule = merged(rule, json!({"preconditions": [no_list]}));
        let suite = json!({
            "apiVersion": "cli.kyverno.io/v1alpha1",
            "kind": "Test",
            "policies": ["policy.yaml"],
            "resources": ["object.yaml"],
            "values": {"globalValues": {"request.operation": "UPDATE"}},
            "results": [{"policy": "p", "rule": "r9", "resources": ["a"], "result": result}],
        });
        let workspace = Workspace::new();
        workspace.write("policy.yaml", policy("Secret", json!([rule])).to_string());
        workspace.write("object.yaml", bare("Secret", "default", "a").to_string());
        workspace.write("kyverno-test.yaml", suite.to_string());
        assert_mentions(&workspace.stile(&["test"]).run().expect_code(0).stdout, &["1 passed"]);
    }
}

fn config_map(data: Value) -> Value {
    merged(bare("ConfigMap", "default", "a"), json!({"data": data}))
}

fn equals(key: &str, value: Value) -> Value {
    json!({"key": key, "operator": "Equals", "value": value})
}

#[test]
fn a_message_does_not_quote_a_pattern_made_from_a_secret() {
    let call = json!({"urlPath": "/api/v1/namespaces/vault/secrets/s", "jmesPath": "base64_decode(data.token)"});
    let rule = json!({"context": [{"name": "token", "apiCall": call}], "validate": {"pattern": {"data": {"token": "{{ token }}"}}}});
    let secret = merged(bare("Secret", "vault", "s"), json!({"data": {"token": "aHVudGVyMg=="}}));
    let objects = ["guess", "hunter2"].map(|token| config_map(json!({"token": token})));
    let results = check(&[&policy("ConfigMap", json!([rule]))], &[&secret], &objects.each_ref());
    assert_eq!(results.iter().map(messages).collect::<Vec<_>>(), [vec!["must fit the pattern"], vec![]]);
}

#[test]
fn text_from_an_object_stays_in_its_place_in_a_path_or_a_key() {
    let get = |path: &str| {
        let call = json!({"urlPath": path, "jmesPath": "items[].metadata.name || metadata.name", "default": "none"});
        merged(
            say("found {{ found }}."),
            json!({"context": [{"name": "found", "apiCall": call}], "preconditions": [equals("{{ found != null }}", json!(true))]}),
        )
    };
    let by_label = get("/api/v1/services?labelSelector=app={{ request.object.data.text }}");
    let by_terms = get("/api/v1/services?labelSelector={{ request.object.data.text }}");
    let by_name = get("/api/v1/namespaces/shop/services/{{ request.object.data.text }}");
    let by_key = json!({"validate": {"pattern": {"data": {"{{ request.object.data.text }}": "?*"}}}});
    let service = labelled(bare("Service", "shop", "web"), json!({"app": "web"}));
    for (rule, text, wanted) in [
        (&by_label, "web", r#"found [\"web\"]."#),
        (&by_label, "web,no=such", "cannot add a term"),
        (&by_terms, "app=web,!old", r#"found [\"web\"]."#),
        (&by_name, "web", "found web."),
        (&by_name, "web?limit=1", "found none."),
        (&by_key, "=(absent)", "comes to an anchor"),
    ] {
        let results = check(&[&policy("ConfigMap", json!([rule]))], &[&service], &[&config_map(json!({"text": text}))]);
        assert_mentions(&results[0].to_string(), &[wanted]);
    }
}

#[test]
fn a_limit_of_our_own_is_reported_and_skips_no_element() {
    let preconditions = [equals("{{ is_external_url(element) }}", json!(true))];
    let each = json!({"list": "request.object.data.url", "preconditions": preconditions, "deny": {}});
    let policy = policy("ConfigMap", json!([{"validate": {"foreach": [each]}}]));
    let results = check(&[&policy], &[], &[&config_map(json!({"url": "https://example.test/"}))]);
    assert_mentions(&results[0].to_string(), &["cannot resolve a name"]);
    let workspace = Workspace::new();
    workspace.write("policy.yaml", policy.to_string());
    assert_mentions(&workspace.stile(&["import", "--report", "policy.yaml"]).run().stdout, &["has no DNS"]);
}

#[test]
fn an_old_violation_of_one_condition_hides_no_new_one_of_another() {
    let any = ["a", "b"].map(|key| equals(&format!("{{{{ request.object.data.{key} }}}}"), json!("bad")));
    let workspace = Workspace::new();
    workspace.write(
        "policy.yaml",
        policy("ConfigMap", json!([{"validate": {"deny": {"conditions": {"any": any}}}}])).to_string(),
    );
    workspace.write("old.yaml", config_map(json!({"a": "bad", "b": "good"})).to_string());
    for (b, code) in [("better", 0), ("bad", 1)] {
        workspace.write("new.yaml", config_map(json!({"a": "bad", "b": b})).to_string());
        workspace.stile(&["check", "-c", "policy.yaml", "--old", "old.yaml", "new.yaml"]).run().expect_code(code);
    }
}

#[test]
fn preconditions_guard_cel_and_pod_security_rules() {
    let preconditions = [equals("{{ request.name }}", json!("checked"))];
    for validate in
        [json!({"cel": {"expressions": [{"expression": "false"}]}}), json!({"podSecurity": {"level": "baseline"}})]
    {
        let policy = policy("Pod", json!([{"preconditions": preconditions, "validate": validate}]));
        let pods = ["checked", "other"].map(|name| merged(pod(name), json!({"spec": {"hostPID": true}})));
        let results = check(&[&policy], &[], &pods.each_ref());
        assert_eq!(results.iter().map(|result| messages(result).len()).collect::<Vec<_>>(), [1, 0]);
    }
}

#[test]
fn a_rule_extracts_images_and_reviews_access() {
    let spec =
        json!({"user": "{{ request.object.data.user }}", "resourceAttributes": {"verb": "get", "resource": "pods"}});
    let call = json!({
        "urlPath": "/apis/authorization.k8s.io/v1/subjectaccessreviews",
        "method": "POST",
        "data": [{"key": "kind", "value": "SubjectAccessReview"}, {"key": "spec", "value": spec}],
    });
    let more = json!({
        "context": [{"name": "review", "apiCall": call}],
        "imageExtractors": {"ConfigMap": [{"name": "own", "path": "/data/image"}]},
    });
    let policy = policy("ConfigMap", json!([merged(say("{{ images.own.*.tag }} {{ review.status.allowed }}"), more)]));
    let rbac = |kind: &str, fields| {
        merged(
            json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "reader"}}),
            fields,
        )
    };
    let role = rbac("ClusterRole", json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}));
    let binding =
        json!({"roleRef": {"kind": "ClusterRole", "name": "reader"}, "subjects": [{"kind": "User", "name": "reader"}]});
    let objects = ["reader", "other"].map(|user| config_map(json!({"user": user, "image": "app:7"})));
    let results = check(&[&policy], &[&role, &rbac("ClusterRoleBinding", binding)], &objects.each_ref());
    assert_eq!(results.iter().map(messages).collect::<Vec<_>>(), [[r#"["7"] true"#], [r#"["7"] false"#]]);
}

#[test]
fn the_namespace_of_a_request_for_a_namespace_is_its_name() {
    let generate = json!({"generate": {
        "apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "of-{{ request.namespace }}",
        "data": {"data": {"a": "b"}},
    }});
    let policy = policy("Namespace", json!([say("in {{ request.namespace }}"), generate]));
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
    let policy = merged(policy, json!({"spec": {"validationFailureAction": "Audit"}}));
    let result = check(&[&policy], &[], &[&namespace]).remove(0);
    assert_eq!(messages(&result), ["in shop"]);
    assert_eq!(result["writes"][0]["object"]["metadata"]["name"], "of-shop");
    assert_eq!(result["namespace"], Value::Null);
}
