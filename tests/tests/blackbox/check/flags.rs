use serde_json::{Value, json};
use stile_tests::objects::{builtin, documents, merged, namespace, pod, privileged_pod, stile_config, with_spec};
use stile_tests::{Workspace, assert_mentions, stile};

use super::{FORMATS, PRIVILEGED, check, column};

fn baseline() -> Value {
    builtin("baseline", "pod-security", json!({"level": "baseline"}))
}

#[test]
fn the_exit_code_is_the_same_in_every_format() {
    for format in FORMATS {
        check(&[], pod("web").to_string(), &["--output", format]).expect_code(0);
        check(&[], pod("web").to_string(), &["--output", format, "--fail-on", "warn"]).expect_code(1);
        check(&[], PRIVILEGED, &["--output", format]).expect_code(1);
        check(&[], "# nothing\n", &["--output", format, "--allow-empty"]).expect_code(0);
        assert_mentions(&check(&[], "# nothing\n", &["--output", format]).expect_code(2).stderr, &["--allow-empty"]);
    }
}

#[test]
fn an_audited_violation_is_no_warning() {
    let audit = with_spec(baseline(), json!({"mode": "audit"}));
    assert_mentions(
        &check(&[audit], PRIVILEGED, &["--fail-on", "warn"]).expect_code(0).stdout,
        &["audited by baseline"],
    );
}

#[test]
fn bad_usage_and_configuration_exit_with_2() {
    for (args, cause) in [
        (&["--output", "xml"][..], "sarif"),
        (&["--now", "yesterday"], "--now"),
        (&["-n", ""], "--namespace"),
        (&["--old", "missing.yaml"], "missing.yaml"),
        (&["--context", "missing.yaml"], "missing.yaml"),
        (&["-c", "missing.yaml"], "missing.yaml"),
        (&["-", "--old", "-"], "only once"),
    ] {
        let output = check(&[], PRIVILEGED, args).expect_code(2);
        assert_mentions(&output.stderr, &[cause]);
        assert_eq!(output.stdout, "");
    }
    let misspelt = builtin("baseline", "pod-security", json!({"level": "baseline", "verison": "latest"}));
    assert_mentions(&check(&[misspelt], PRIVILEGED, &[]).expect_code(2).stderr, &["verison"]);
    stile(&["check"]).run().expect_code(2);
}

#[test]
fn the_namespace_flag_places_only_objects_that_name_none() {
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "zones.example.com"},
        "spec": {"group": "example.com", "scope": "Cluster", "names": {"kind": "Zone"}}});
    let zone = json!({"apiVersion": "example.com/v1", "kind": "Zone", "metadata": {"name": "north"}});
    let input = PRIVILEGED.to_owned() + &documents([&pod("own"), &zone, &crd]);
    let results = check(&[], input, &["-n", "shop", "-o", "json"]).results();
    assert_eq!(column(&results, "namespace"), json!(["shop", "default", null, null]));
}

#[test]
fn a_bypassed_namespace_is_reported_in_every_format() {
    for format in FORMATS {
        let output = check(&[], PRIVILEGED, &["-n", "kube-system", "-o", format]).expect_code(0);
        assert_mentions(&(output.stdout + &output.stderr), &["skipped", "kube-system is in bypassNamespaces"]);
    }
}

#[test]
fn namespace_labels_come_from_the_inputs_before_the_context() {
    let workspace = Workspace::new();
    let selector = json!({"match": {"namespaceSelector": {"matchLabels": {"tier": "prod"}}}});
    workspace.write("policy.yaml", with_spec(baseline(), selector).to_string());
    workspace.write("pod.yaml", PRIVILEGED);
    workspace.write("prod.yaml", namespace("default", json!({"tier": "prod"})).to_string());
    workspace.write("lab.yaml", namespace("default", json!({"tier": "lab"})).to_string());
    let run =
        |args: &[&str]| workspace.stile(&["check", "-c", "policy.yaml", "-o", "json", "pod.yaml"]).args(args).run();

    let unknown = &run(&[]).expect_code(1).results()[0];
    assert_mentions(unknown["errors"][0]["message"].as_str().unwrap(), &["default", "not found"]);
    let in_context = run(&["--context", "prod.yaml"]).expect_code(1).results();
    assert_eq!((in_context.len(), &in_context[0]["violations"][0]["rule"]), (1, &json!("privileged")));
    run(&["lab.yaml", "--context", "prod.yaml"]).expect_code(0);
}

#[test]
fn an_object_that_is_also_old_is_an_update() {
    let workspace = Workspace::new();
    let elsewhere = merged(privileged_pod("moved"), json!({"metadata": {"namespace": "other"}}));
    workspace.write("live/pods.yaml", documents([&privileged_pod("kept"), &elsewhere, &pod("worse")]));
    let relabelled =
        merged(privileged_pod("kept"), json!({"metadata": {"namespace": null, "labels": {"new": "label"}}}));
    workspace.write("app.yaml", documents([&relabelled, &privileged_pod("moved"), &privileged_pod("worse")]));

    let results = workspace.stile(&["check", "--old", "live", "-o", "json", "app.yaml"]).run().expect_code(1).results();
    assert_eq!(
        column(results.iter().map(|result| &result["violations"][0]), "effect"),
        json!(["tolerated", "denied", "denied"])
    );
}

#[test]
fn a_pod_template_in_an_unknown_kind_is_a_warning_until_the_kind_is_declared() {
    let runner = json!({"apiVersion": "example.com/v1", "kind": "Runner", "metadata": {"name": "ci"},
        "spec": {"worker": {"spec": privileged_pod("ci")["spec"]}}})
    .to_string();
    let output = check(&[], &runner, &[]).expect_code(0);
    assert_mentions(&output.stderr, &["warning: app.yaml:1: Runner default/ci", "spec.worker", "workloadKinds"]);
    check(&[], &runner, &["--fail-on", "warn"]).expect_code(1);

    let kinds =
        json!({"workloadKinds": [{"group": "example.com", "kind": "Runner", "templatePaths": ["/spec/worker"]}]});
    assert_eq!(check(&[stile_config(kinds), baseline()], &runner, &[]).expect_code(1).stderr, "");
}
