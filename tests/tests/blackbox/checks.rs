//! The `check` hook with no cluster: in `stile check` and `stile test`.

use serde_json::{Value, json};
use stile_tests::kueue::{
    GPU, QUEUE, admission_check, builtin_module, queues, script, scripted_module, workload, workload_check,
};
use stile_tests::objects::{builtin, documents, in_namespace, merged, privileged_pod, stile_config};
use stile_tests::{Output, Workspace, assert_mentions, hostile};

fn workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace.write(hostile::FILE, hostile::MODULE);
    workspace
}

fn check(config: &[Value], context: &[Value], inputs: &[Value], args: &[&str]) -> Output {
    let workspace = workspace();
    for (file, objects) in [("config.yaml", config), ("context.yaml", context), ("jobs.yaml", inputs)] {
        workspace.write(file, documents(objects));
    }
    workspace.stile(&["check", "-c", "config.yaml", "--context", "context.yaml", "jobs.yaml"]).args(args).run()
}

fn gate(modules: &[Value]) -> Value {
    workload_check("gate", json!({"checks": modules}))
}

fn scripted() -> Value {
    scripted_module(&format!("./{}", hostile::FILE))
}

/// A Workload to which the scripted module gives `answer`.
fn told(answer: Value) -> Value {
    merged(workload("job"), script("gate", json!([answer])))
}

fn states(output: &Output) -> Value {
    output.results().iter().map(|result| result["checks"][0]["state"].clone()).collect()
}

fn using(name: &str, gpus: u32) -> Value {
    let mut workload = workload(name);
    workload["spec"]["podSets"][0]["count"] = json!(gpus);
    workload
}

#[test]
fn a_full_quota_makes_a_job_wait_and_does_not_reject_it() {
    let quota = builtin("quota", "namespace-quota", json!({"hard": {"pods": 1}}));
    let quota = merged(quota, json!({"spec": {"capabilities": {"lookup": ["Pod"]}}}));
    let config = [quota, gate(&[json!({"module": "builtin:pod-policies"})])];
    let state = |context: &[Value]| states(&check(&config, context, &[workload("job")], &["-o", "json"]));
    assert_eq!([state(&[]), state(&[privileged_pod("first")])], [json!(["Ready"]), json!(["Pending"])]);
}

#[test]
fn each_state_has_its_exit_code_and_its_place_in_every_report() {
    for (state, codes, level) in [
        ("Ready", [0, 0], None),
        ("Pending", [0, 1], Some("warning")),
        ("Retry", [0, 1], Some("warning")),
        ("Rejected", [1, 1], Some("error")),
    ] {
        let input = [told(json!({"state": state.to_lowercase(), "message": "so \u{1b}be it"}))];
        let run = |args: &[&str]| check(&[gate(&[scripted()])], &[], &input, args);
        let text = run(&[]).expect_code(codes[0]);
        assert_mentions(&text.stdout, &[&format!("check gate: {state}"), "be it"]);
        assert!(!text.stdout.contains('\u{1b}') && !text.stderr.contains("warning"), "{}{}", text.stdout, text.stderr);

        let junit = run(&["--fail-on", "warn", "-o", "junit"]).expect_code(codes[1]).stdout;
        assert_mentions(&junit, &[&format!(r#"failures="{}""#, codes[1]), state, "be it"]);
        assert_eq!(run(&["-o", "sarif"]).json()["runs"][0]["results"][0]["level"].as_str(), level);
        assert_eq!(run(&["-o", "json"]).results()[0]["allowed"], codes[0] == 0);
    }
}

#[test]
fn updates_are_shown_and_one_that_conflicts_with_the_flavor_is_a_failure() {
    let updates = |pool| json!([{"name": "main", "nodeSelector": {"pool": pool}}]);
    let inputs = ["spot", "steady"].map(|pool| told(json!({"state": "ready", "podSetUpdates": updates(pool)})));
    let run = |args: &[&str]| check(&[gate(&[scripted()])], &queues(QUEUE, &[]), &inputs, args).expect_code(0);
    let results = run(&["-o", "json"]).results();
    let [fits, conflicts] = [0, 1].map(|place| &results[place]["checks"][0]);
    let ready =
        json!({"name": "gate", "state": "Ready", "failed": false, "message": "", "afterSeconds": null, "objects": []});
    assert_eq!(*fits, merged(ready, json!({"podSetUpdates": updates("spot")})));
    assert_eq!([&conflicts["state"], &conflicts["failed"]], [&json!("Pending"), &json!(true)]);
    assert_mentions(&run(&[]).stdout, &["updates {", "conflicts with its template or flavor"]);
}

#[test]
fn a_budget_counts_the_context_and_earlier_inputs_that_keep_their_quota() {
    let config = [gate(&[
        builtin_module("pod-policies", json!({})),
        builtin_module("budget", json!({"resource": GPU, "limit": 8})),
    ])];
    let mut refused = using("refused", 4);
    refused["spec"]["podSets"][0]["template"]["spec"]["hostPID"] = json!(true);
    let inputs = [refused, using("first", 4), using("second", 5), using("third", 4)];
    let alone = check(&config, &[], &inputs, &["-o", "json"]).expect_code(1);
    assert_eq!(states(&alone), json!(["Rejected", "Ready", "Pending", "Ready"]));

    let status = json!({
        "conditions": [{"type": "QuotaReserved", "status": "True"}],
        "admissionChecks": [{"name": "other-name", "state": "Ready"}],
        "admission": {"clusterQueue": QUEUE, "podSetAssignments": [{"name": "main", "count": 1, "resourceUsage": {GPU: "1"}}]},
    });
    let named = merged(admission_check("gate"), json!({"metadata": {"name": "other-name"}}));
    let context = [named, merged(workload("running"), json!({"status": status}))];
    assert_eq!(
        states(&check(&config, &context, &inputs, &["-o", "json"])),
        json!(["Rejected", "Ready", "Pending", "Pending"])
    );
}

fn budget(limit: u32) -> Value {
    builtin_module("budget", json!({"resource": GPU, "limit": limit}))
}

/// For each input, the state of each WorkloadCheck, with a `+` if it wants objects.
fn outcomes(checks: &[(&str, &[Value])], inputs: &[Value]) -> Vec<String> {
    let config: Vec<Value> = checks.iter().map(|(name, all)| workload_check(name, json!({"checks": all}))).collect();
    let outcome = |check: &Value| {
        format!("{}{}", check["state"].as_str().unwrap(), if check["objects"] == json!([]) { "" } else { "+" })
    };
    let all = |result: &Value| result["checks"].as_array().unwrap().iter().map(outcome).collect::<Vec<_>>().join(" ");
    check(&config, &[], inputs, &["-o", "json", "--now", "2030-01-01T12:00:00Z"]).results().iter().map(all).collect()
}

#[test]
fn a_job_takes_a_share_of_all_its_budgets_or_of_none() {
    let inputs = [using("first", 3), using("second", 3), using("third", 1)];
    let found = outcomes(&[("a", &[budget(6)]), ("b", &[budget(4)])], &inputs);
    assert_eq!(found, ["Ready Ready", "Pending Pending", "Ready Ready"]);
}

#[test]
fn nodes_are_asked_for_only_within_the_budget_wherever_it_is_listed() {
    let nodes = || builtin_module("provisioning", json!({"provisioningClassName": "queued"}));
    let inputs = [using("first", 3), using("second", 3)];
    assert_eq!(outcomes(&[("a", &[budget(4), nodes()])], &inputs), ["Pending+", "Pending"]);
    assert_eq!(outcomes(&[("a", &[nodes(), budget(4)])], &inputs), ["Pending+", "Pending"]);
    assert_eq!(outcomes(&[("a", &[nodes()]), ("b", &[budget(4)])], &inputs), ["Pending+ Ready", "Pending Pending"]);
    let night = builtin_module("time-window", json!({"windows": [{"start": "22:00", "end": "06:00"}]}));
    assert!(!outcomes(&[("a", &[nodes()]), ("b", &[night])], &inputs).concat().contains('+'));
}

#[test]
fn now_sets_the_time() {
    let config = [gate(&[builtin_module("time-window", json!({"windows": [{"start": "22:00", "end": "06:00"}]}))])];
    let at = |now| states(&check(&config, &[], &[workload("job")], &["-o", "json", "--now", now]))[0].clone();
    assert_eq!(at("2030-01-01T23:00:00Z"), "Ready");
    assert_ne!(at("2030-01-01T12:00:00Z"), "Ready");
}

#[test]
fn wanted_objects_are_shown() {
    let config = [gate(&[builtin_module("provisioning", json!({"provisioningClassName": "queued"}))])];
    let text = check(&config, &[], &[workload("job")], &[]).expect_code(0).stdout;
    assert_mentions(&text, &["check gate: Pending", "wants PodTemplate ", "wants ProvisioningRequest "]);
    let results = check(&config, &[], &[workload("job")], &["-o", "json"]).results();
    assert_eq!(results[0]["checks"][0]["objects"][1]["spec"]["provisioningClassName"], "queued");
}

#[test]
fn checks_hold_in_a_bypassed_namespace_and_leave_other_kinds_alone() {
    let config = [gate(&[scripted()]), stile_config(json!({"bypassNamespaces": ["ops"]}))];
    let inputs = [told(json!({"state": "rejected"})), privileged_pod("web")].map(|object| in_namespace(object, "ops"));
    assert_mentions(&check(&config, &[], &inputs, &[]).expect_code(1).stdout, &["0 allowed, 1 denied, 1 skipped"]);
    assert_eq!(check(&config, &[], &inputs, &["-o", "json"]).results()[1]["checks"], json!([]));
}

#[test]
fn a_check_that_does_not_load_and_a_malformed_workload_are_bad_input() {
    let unloadable = check(&[gate(&[builtin_module("pod-security", json!({}))])], &[], &[workload("job")], &[]);
    assert_mentions(&unloadable.expect_code(2).stderr, &["config.yaml:", "WorkloadCheck gate", "no check hook"]);

    let mut greedy = workload("greedy");
    greedy["spec"]["podSets"][0]["template"]["spec"]["containers"][0]["resources"]["requests"][GPU] = json!("lots");
    let inputs = [greedy, merged(workload("empty"), json!({"spec": {"podSets": []}})), told(json!({"state": "ready"}))];
    let output = check(&[gate(&[scripted()])], &[], &inputs, &[]).expect_code(2);
    assert_mentions(&output.stderr, &["the pod set main", "lots", "no spec.podSets"]);
    assert_mentions(&output.stdout, &["check gate: Ready"]);
}

/// Runs a suite of one case, with these `fields` besides its name.
fn test(fields: Value) -> Output {
    let workspace = workspace();
    let suite = merged(scripted(), json!({"name": "gate", "cases": [merged(json!({"name": "the case"}), fields)]}));
    workspace.write("gate.test.yaml", suite.to_string());
    workspace.stile(&["test"]).run()
}

#[test]
fn a_failing_module_never_passes_for_pending() {
    let workload = told(json!({"state": "maybe"}));
    let pending = test(json!({"workload": workload, "expect": {"state": "pending"}})).expect_code(1);
    assert_mentions(&pending.stdout, &["expected pending, got error", "is not a state"]);
    test(json!({"workload": workload, "expect": {"state": "error", "message": "is not a state"}})).expect_code(0);
    test(json!({"workload": workload, "settings": {"during": 1}, "expect": {"state": "pending"}})).expect_code(1);
    test(json!({"workload": told(json!({"state": "pending"})), "expect": {"state": "error"}})).expect_code(1);
}

#[test]
fn each_part_of_an_expectation_can_fail() {
    let updates = json!([{"name": "main", "labels": {"a": "b"}}]);
    let workload = told(json!({"state": "ready", "message": "go on", "afterSeconds": 5, "podSetUpdates": updates}));
    let objects =
        json!([{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "kept"}, "data": {"key": "hush"}}]);
    let right = json!({"state": "ready", "message": "go", "afterSeconds": 5, "podSetUpdates": updates, "objects": [{"kind": "Secret"}]});
    let expecting =
        |change| test(json!({"workload": workload, "objects": objects, "expect": merged(right.clone(), change)}));
    expecting(json!({})).expect_code(0);
    for (change, mention) in [
        (json!({"state": "retry"}), "expected retry, got ready"),
        (json!({"message": "stop"}), "+ message: go on"),
        (json!({"afterSeconds": 6}), "+ afterSeconds: 5"),
        (json!({"podSetUpdates": []}), "a: b"),
        (json!({"objects": []}), "kept"),
        (json!({"objects": [{"data": {"key": "other"}}]}), "the objects differ"),
    ] {
        let report = expecting(change).expect_code(1).stdout;
        assert_mentions(&report, &[mention]);
        assert!(!report.contains("hush"), "{report}");
    }
}

#[test]
fn a_malformed_case_is_bad_input() {
    for (change, mention) in [
        (json!({"workload": {"kind": "Job"}}), "expected a Workload"),
        (json!({"attempt": 0}), "attempt"),
        (json!({"state": "retry"}), "retry"),
        (json!({"operation": "CREATE"}), "operation"),
        (json!({"policies": ["missing.yaml"]}), "missing.yaml"),
        (json!({"expect": {"state": "error", "objects": []}}), "an error has no answer"),
    ] {
        let case = merged(json!({"workload": workload("job"), "expect": {"state": "ready"}}), change);
        assert_mentions(&test(case).expect_code(2).stderr, &["gate.test.yaml:1", mention]);
    }
}
