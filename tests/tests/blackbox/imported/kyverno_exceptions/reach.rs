//! Exceptions and namespaced policies reach no further than they say.

use serde_json::{Value, json};
use stile_tests::objects::{bare, documents, merged};
use stile_tests::{Workspace, assert_mentions};

use super::{agreed_failures, deny_all, objects};

fn import(inputs: &[Value], code: i32) -> String {
    stile_tests::stile(&["import", "--report", "-"]).stdin(documents(inputs)).run().expect_code(code).stdout
}

#[test]
fn an_exception_reads_the_context_of_a_pod_security_rule() {
    let policy = deny_all(json!({
        "match": {"resources": {"kinds": ["Pod"]}},
        "context": [{"name": "tier", "variable": {"jmesPath": "request.object.metadata.labels.tier"}}],
        "validate": {"podSecurity": {"level": "baseline", "version": "latest"}},
    }));
    let exception = json!({
        "apiVersion": "kyverno.io/v2",
        "kind": "PolicyException",
        "metadata": {"name": "all-but-db", "namespace": "shop"},
        "spec": {
            "exceptions": [{"policyName": "a", "ruleNames": ["a"]}],
            "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
            "conditions": {"all": [{"key": "{{ tier || 'none' }}", "operator": "NotEquals", "value": "db"}]},
        },
    });
    let workspace = Workspace::new();
    workspace.write("policies.yaml", documents(&[policy]));
    workspace.write("exceptions.yaml", documents(&[exception]));
    workspace.write("objects.yaml", documents(&objects()[..2]));
    assert_eq!(agreed_failures(&workspace, &["exceptions.yaml"]).len(), 1);
}

#[test]
fn an_exception_for_what_is_in_a_namespace_leaves_the_namespace_out() {
    let of_cel = |kind: &str, spec: Value| {
        let head = json!({"apiVersion": "policies.kyverno.io/v1", "kind": kind, "metadata": {"name": "a"}});
        merged(head, json!({"spec": spec}))
    };
    let rule = json!({
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["configmaps", "namespaces"],
    });
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "false"}]});
    let exception = json!({
        "policyRefs": [{"name": "a", "kind": "ValidatingPolicy"}],
        "matchConditions": [{"name": "shop", "expression": "object.metadata.namespace == 'shop'"}],
    });
    let workspace = Workspace::new();
    workspace.write("all.yaml", documents(&[of_cel("ValidatingPolicy", policy), of_cel("PolicyException", exception)]));
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
    for (object, code) in [(bare("ConfigMap", "shop", "a"), 0), (namespace, 1)] {
        workspace.stile(&["check", "-c", "all.yaml", "-"]).stdin(documents(&[object])).run().expect_code(code);
    }
}

#[test]
fn a_namespaced_policy_takes_no_params_from_another_namespace() {
    let policy = |namespace: &str| {
        let cel = json!({
            "paramKind": {"apiVersion": "v1", "kind": "Secret"},
            "paramRef": {"name": "token", "namespace": namespace},
            "expressions": [{"expression": "false", "messageExpression": "params.data.token"}],
        });
        merged(
            deny_all(json!({"validate": {"cel": cel}})),
            json!({"kind": "Policy", "metadata": {"namespace": "shop"}}),
        )
    };
    import(&[policy("shop")], 0);
    assert_mentions(&import(&[policy("lab")], 1), &["refused", "paramRef.namespace", "only its own namespace, shop"]);
}

#[test]
fn the_cel_of_a_namespaced_policy_lists_only_its_own_namespace() {
    let object = bare("ConfigMap", "shop", "a");
    let workspace = Workspace::new();
    workspace
        .write("cluster.yaml", documents(&[bare("ConfigMap", "shop", "ours"), bare("ConfigMap", "lab", "theirs")]));
    for (arguments, shown) in [("", "found ours"), (", 'lab'", "failed expression")] {
        let message =
            format!("'found ' + resource.List('v1', 'configmaps'{arguments}).items.map(s, s.metadata.name).join()");
        let expressions = json!([{"expression": "false", "messageExpression": message}]);
        let policy = deny_all(json!({"validate": {"cel": {"expressions": expressions}}}));
        let policy = merged(policy, json!({"kind": "Policy", "metadata": {"namespace": "shop"}}));
        workspace.write("policy.yaml", documents(&[policy]));
        let check = workspace.stile(&["check", "-c", "policy.yaml", "--context", "cluster.yaml", "-"]);
        let output = check.stdin(documents([&object])).run().expect_code(1).stdout;
        assert!(output.contains(shown) && !output.contains("theirs"), "{output}");
    }
}
