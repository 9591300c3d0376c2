//! ValidatingAdmissionPolicy. The API server judges a set of requests itself, and then Stile judges them for it.

mod requests;

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation};
use stile_tests::objects::{bare, documents, labelled, merged};
use stile_tests::{Workspace, assert_mentions, wait_for};

const POLICIES: &str = include_str!("policies.yaml");

/// Each with whether its message is to be compared.
fn expressions() -> impl Iterator<Item = (&'static str, bool)> {
    let lines = include_str!("expressions.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.strip_prefix("~ ").map_or((line, true), |rest| (rest, false)))
}

fn pair(name: &str, mut spec: Value) -> [Value; 2] {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    spec["matchConstraints"] = json!({"resourceRules": [rule], "objectSelector": {"matchLabels": {"case": name}}});
    [("ValidatingAdmissionPolicy", spec), ("ValidatingAdmissionPolicyBinding", json!({"policyName": name, "validationActions": ["Deny"]}))]
        .map(|(kind, spec)| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}))
}

fn subject(number: usize) -> Value {
    let fields = json!({
        "metadata": {"finalizers": ["example.com/a", "example.com/b"]},
        "data": {"a": "1", "b": "two", "c": "héllo wörld"},
    });
    labelled(merged(bare("ConfigMap", "default", &format!("n{number}")), fields), json!({"case": "expressions"}))
}

/// For each request its name, what the client was told if it was refused or warned, and whether that is to be compared.
fn ask(cluster: &Cluster) -> Vec<(String, Result<String, String>, bool)> {
    let asked = expressions().enumerate().map(|(number, (expression, is_worded))| {
        (expression.to_owned(), requests::told(cluster.dry_run(&subject(number))), is_worded)
    });
    asked.chain(requests::ask(cluster).into_iter().map(|(name, told)| (name.to_owned(), told, true))).collect()
}

#[test]
fn the_api_server_and_stile_agree() {
    let validations = expressions().enumerate().map(|(number, (expression, _))| {
        json!({"expression": format!("object.metadata.name != 'n{number}' ? true : ({expression})")})
    });
    let all = format!(
        "{POLICIES}---\n{}",
        documents(&pair("expressions", json!({"validations": Value::from_iter(validations)})))
    );
    let (cluster, files) = (Cluster::start(), Workspace::new());
    requests::prepare(&cluster);
    let apply = |verb: &str, yaml: &str| cluster.kubectl(&[verb, "--filename=-"]).stdin(yaml).run().expect_code(0);
    // The second expression is an error, and its policy is the last to be applied.
    let wait_until_in_force = |wanted: bool| {
        wait_for("the policies to change", || {
            if cluster.dry_run(&subject(1)).is_err() == wanted { Ok(()) } else { Err(String::new()) }
        });
    };

    apply("create", &all);
    wait_until_in_force(true);
    let expected = ask(&cluster);
    apply("delete", &all);
    wait_until_in_force(false);

    let installation = Installation::new(
        &cluster,
        json!({"rbac": {"authorizer": true, "lookup": [{"apiGroups": [""], "resources": ["configmaps"]}]}}),
    );
    let _replica = installation.start_replica();
    apply("create", &files.stile(&["import", "-"]).stdin(all).run().expect_code(0).stdout);
    for policy in cluster.list("/apis/stile.dev/v1/clusterwasmpolicies") {
        installation.wait_for_status(
            &merged(policy, json!({"apiVersion": "stile.dev/v1", "kind": "ClusterWasmPolicy"})),
            "True",
            &[],
        );
    }
    wait_for("Stile to agree with the API server", || {
        let differences = expected.iter().zip(ask(&cluster)).filter_map(|((name, theirs, is_worded), (_, ours, _))| {
            let agrees = match (theirs, &ours) {
                (Ok(theirs), Ok(ours)) => theirs.is_empty() == ours.is_empty() && ours.contains(gist(theirs)),
                (Err(theirs), Err(ours)) => {
                    ours.contains("denied the request") && (!is_worded || ours.contains(gist(theirs)))
                }
                _ => false,
            };
            (!agrees).then(|| format!("\n{name}\n  the API server: {theirs:?}\n  Stile: {ours:?}"))
        });
        Some(differences.collect::<String>()).filter(|all| !all.is_empty()).map_or(Ok(()), Err)
    });
    let refused = expected.iter().filter(|(_, told, _)| told.is_err()).count();
    assert!(refused > 40 && expected.len() - refused > 80, "{refused} of {} were refused", expected.len());
}

/// The API server's message, after the names of the policy and the binding.
fn gist(told: &str) -> &str {
    told.split_once("denied request: ").or_else(|| told.split_once("': ")).map_or(told, |(_, gist)| gist).trim_end()
}

#[test]
fn what_cannot_run_is_refused_by_name() {
    let files = Workspace::new();
    for (expression, problem) in [
        ("image(object.data.a).tag() == ''", "the function image is not supported"),
        ("JSONPatch{to: '/a'} != null", "a JSONPatch has op, path, from and value, and no to"),
        ("object.data.a.frobnicate()", "the function frobnicate is not supported, at 1:15"),
        ("variables.later == 1", "no variable named later"),
        ("objet.data == 1", "nothing is named objet"),
        ("object.data.a.matches('(')", "cannot use the pattern"),
        ("1 +", "expected a value"),
        (&"(".repeat(5000), "nests deeper"),
    ] {
        files.write("policy.yaml", documents(&pair("broken", json!({"validations": [{"expression": expression}]}))));
        let checked = files.stile(&["check", "-c", "policy.yaml", "-"]).stdin(subject(0).to_string()).run();
        assert_mentions(&checked.expect_code(2).stderr, &["policy.yaml:", "validations[0].expression", problem]);
        let report = files.stile(&["import", "--report", "policy.yaml"]).run().expect_code(1).stdout;
        assert_mentions(&report, &["refused", "broken", problem, "0 carried over, 1 refused"]);
    }
}

#[test]
fn a_file_of_policies_is_read_as_it_is() {
    let files = Workspace::new();
    files.write("policies.yaml", POLICIES);
    files.write("context.yaml", documents(&[requests::limits("limits", 3)]));
    for (replicas, code) in [(3, 0), (5, 1)] {
        let check = files.stile(&["check", "-c", "policies.yaml", "--context", "context.yaml", "-"]);
        let output = check.stdin(requests::deployment("web", "by-name", replicas).to_string()).run().expect_code(code);
        assert_eq!(output.stdout.contains("2 too many for limits"), code == 1, "{}", output.stdout);
    }
}

#[test]
fn validations_are_not_lost_to_a_missing_dash_or_a_second_policy() {
    let [policy, binding] = pair("a", json!({"validations": [{"expression": "true"}]}));
    let [namesake, _] = pair("a", json!({"validations": [{"expression": "false"}]}));
    let [no_list, _] = pair("a", json!({"validations": {"expression": "false"}}));
    for (resources, problem) in [
        (vec![policy, namesake, binding.clone()], "two different policies have that name"),
        (vec![no_list, binding], "spec.validations"),
    ] {
        let import = stile_tests::stile(&["import", "--report", "-"]).stdin(documents(&resources));
        assert_mentions(&import.run().expect_code(1).stdout, &["refused", problem]);
    }
}

#[test]
fn an_error_does_not_quote_a_secret_that_was_a_parameter() {
    let (files, validations) = (Workspace::new(), json!([{"expression": "quantity(params.data.a).sign() == 1"}]));
    let [policy, mut binding] =
        pair("a", json!({"paramKind": {"apiVersion": "v1", "kind": "Secret"}, "validations": validations}));
    binding["spec"]["paramRef"] = json!({"name": "s", "parameterNotFoundAction": "Deny"});
    let object = |kind| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "s", "labels": {"case": "a"}}});
    files.write("policy.yaml", documents(&[policy, binding]));
    files.write(
        "secret.yaml",
        documents(&[stile_tests::objects::merged(object("Secret"), json!({"data": {"a": "aHVudGVyMg=="}}))]),
    );
    let check = files.stile(&["check", "-c", "policy.yaml", "--context", "secret.yaml", "-"]);
    let told = check.stdin(object("ConfigMap").to_string()).run().expect_code(1).stdout;
    assert!(told.contains("withheld") && !told.contains("aHVudGVyMg"), "{told}");
}
