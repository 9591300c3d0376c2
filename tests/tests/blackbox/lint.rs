//! `stile lint`, and Exemptions in `stile test`.

use serde_json::{Value, json};
use stile_tests::objects::{builtin, documents, merged, privileged_pod, stile_config, team_policy, with_spec};
use stile_tests::{Output, Workspace, assert_mentions, stile};

fn pods(spec: Value) -> Value {
    with_spec(builtin("pods", "pod-security", json!({"level": "restricted", "version": "v1.34"})), spec)
}

fn guard(spec: Value) -> Value {
    with_spec(builtin("markers", "guarded-metadata", json!({"labels": ["example.com/*"], "groups": ["sre"]})), spec)
}

fn exemption(name: &str, spec: Value) -> Value {
    let usual = json!({"policies": [{"name": "pods"}], "namespaces": ["default"], "owner": "sre", "reason": "a", "expires": "2030-02-01"});
    json!({"apiVersion": "stile.dev/v1", "kind": "Exemption", "metadata": {"name": name}, "spec": merged(usual, spec)})
}

fn lint(resources: &[Value], args: &[&str]) -> Output {
    stile(&["lint", "--now", "2030-01-01T00:00:00Z", "-"]).args(args).stdin(documents(resources)).run()
}

fn findings(output: &Output, key: &str) -> Value {
    output.json()["findings"].as_array().unwrap().iter().map(|finding| finding[key].clone()).collect()
}

fn warnings(resources: &[Value]) -> Value {
    findings(&lint(resources, &["-o", "json"]).expect_code(0), "check")
}

#[test]
fn every_refusal_is_reported_with_its_line() {
    let resources = [
        stile_config(json!({"deployers": ["flux"], "maxExemptionDuration": "90d"})),
        pods(json!({"settings": {"levl": "x"}})),
        builtin("missing", "no-such-policy", json!({})),
        exemption("controller", json!({"requesters": {"groups": ["system:authenticated"]}})),
        exemption("deployer", json!({"requesters": {"users": ["flux"]}})),
        exemption("endless", json!({"expires": "never"})),
        exemption("ownerless", json!({"owner": null})),
        exemption("good", json!({})),
        exemption("good", json!({})),
    ];
    assert_eq!(findings(&lint(&resources, &["-o", "json"]).expect_code(1), "line"), json!([4, 6, 8, 10, 12, 14, 18]));
    let text = lint(&resources, &[]).expect_code(1).stdout;
    assert_mentions(&text, &["-:8: error: Exemption controller: spec.requesters", "9 resources: 7 errors, 0 warnings"]);
}

#[test]
fn warnings_fail_on_request_and_bad_input_is_2() {
    let latest = [pods(json!({"settings": {"version": null}}))];
    assert_mentions(&lint(&latest, &[]).expect_code(0).stdout, &["warning", "latest"]);
    lint(&latest, &["--fail-on", "warn"]).expect_code(1);
    lint(&[pods(json!({"mode": "warn", "settings": {"version": "latest"}}))], &["--fail-on", "warn"]).expect_code(0);
    for args in [&["lint"][..], &["lint", "-c", "no-such-file.yaml"], &["lint", "-"]] {
        stile(args).stdin("a: [").run().expect_code(2);
    }
}

#[test]
fn a_label_that_lets_off_needs_a_guard() {
    let by = |key: &str| json!({"matchLabels": {key: "yes"}});
    let marker = by("example.com/lab");
    for resource in [
        pods(json!({"match": {"objectSelector": marker}})),
        pods(json!({"match": {"namespaceSelector": marker}})),
        pods(json!({"modeOverrides": [{"namespaceSelector": marker, "mode": "warn"}]})),
        pods(json!({"mode": "audit", "modeOverrides": [{"namespaceSelector": marker, "mode": "enforce"}]})),
        exemption("lab", json!({"policies": [{"name": "other"}], "namespaceSelector": marker})),
    ] {
        let other = merged(pods(json!({})), json!({"metadata": {"name": "other"}}));
        assert_eq!(warnings(&[resource.clone(), other.clone()]), json!(["unguarded-label"]), "{resource}");
        assert_eq!(warnings(&[resource.clone(), other, guard(json!({}))]), json!([]), "{resource}");
    }
    assert_eq!(
        warnings(&[pods(json!({"match": {"namespaceSelector": by("kubernetes.io/metadata.name")}}))]),
        json!([])
    );
    assert_eq!(warnings(&[pods(json!({"mode": "warn", "match": {"objectSelector": marker}}))]), json!([]));

    let policy = pods(json!({"match": {"objectSelector": marker, "namespaces": ["team-*"]}}));
    for (guard, count) in [
        (guard(json!({"match": {"namespaces": ["t*"], "excludeNamespaces": ["ops"], "kinds": ["Pod"]}})), 0),
        (guard(json!({"mode": "warn"})), 1),
        (guard(json!({"podTemplates": "ignore"})), 1),
        (guard(json!({"match": {"kinds": ["Namespace"]}})), 1),
        (guard(json!({"match": {"operations": ["CREATE"]}})), 1),
        (guard(json!({"match": {"namespaces": ["team-a"]}})), 1),
        (guard(json!({"modeOverrides": [{"namespaces": ["*-lab"], "mode": "audit"}]})), 1),
        (guard(json!({"settings": {"groups": ["system:authenticated"]}})), 1),
        (team_policy(guard(json!({})), "team-a"), 1),
    ] {
        assert_eq!(warnings(&[policy.clone(), guard.clone()]).as_array().unwrap().len(), count, "{guard}");
    }
}

#[test]
fn an_exemption_that_waives_nothing_is_pointed_out() {
    let rule = |rule: &str| json!({"policies": [{"name": "pods", "rules": [rule]}]});
    for (spec, expected) in [
        (json!({"expires": "2029-12-31"}), json!(["expired"])),
        (json!({"policies": [{"name": "pod"}]}), json!(["unknown-policy"])),
        (rule("hostNetwork"), json!(["unknown-rule"])),
        (rule("hostPathVolumes"), json!(["overridden-rule"])),
        (rule("procMount"), json!([])),
        (json!({"workloads": [{"kind": "Deploymnt"}]}), json!(["misspelt-kind"])),
        (json!({"workloads": [{"kind": "apps/Daemonset"}]}), json!(["misspelt-kind"])),
        (json!({"workloads": [{"kind": "Pod"}, {"kind": "Job"}, {"kind": "CronTab"}, {"kind": "Node"}]}), json!([])),
        (json!({"namespaces": null, "clusterScoped": true}), json!(["no-namespace"])),
        (json!({"clusterScoped": true}), json!([])),
        (json!({"owner": "TODO say who", "reason": "TODO"}), json!(["placeholder", "placeholder"])),
    ] {
        assert_eq!(warnings(&[pods(json!({})), exemption("a", spec)]), expected);
    }
    let outside = json!({"policies": [{"name": "markers"}], "namespaces": null, "clusterScoped": true});
    assert_eq!(warnings(&[guard(json!({})), exemption("a", outside)]), json!([]));
    assert_eq!(warnings(&[exemption("a", json!({"policies": [{"name": "baseline"}]}))]), json!([]));
}

#[test]
fn a_suite_can_expect_a_waiver() {
    let for_ana = exemption("agent", json!({"requesters": {"users": ["ana"]}}));
    let run = |name: &str, entry: &Value, user: &str, now: &str, expect: Value| {
        let case = json!({"name": "a", "object": privileged_pod("a"), "requester": {"username": user}, "now": now, "expect": expect});
        let suite = json!({"name": name, "module": "builtin:pod-security", "exemptions": [entry], "cases": [case]});
        let workspace = Workspace::new();
        workspace.write("agent.yaml", documents([&for_ana]));
        workspace.write("a.test.yaml", suite.to_string());
        workspace.stile(&["test"]).run()
    };
    let waived = json!({"verdict": "allowed", "violations": [{"rule": "privileged", "exemption": "agent"}]});
    let (before, after) = ("2030-01-01T00:00:00Z", "2030-03-01T00:00:00Z");
    for entry in [&for_ana, &json!("agent.yaml")] {
        run("pods", entry, "ana", before, waived.clone()).expect_code(0);
        run("pods", entry, "ana", after, json!({"verdict": "denied"})).expect_code(0);
        assert_mentions(&run("pods", entry, "bob", before, waived.clone()).expect_code(1).stdout, &["waived by agent"]);
        assert_mentions(&run("other", entry, "ana", before, waived.clone()).expect_code(2).stderr, &["`name`"]);
    }
}
