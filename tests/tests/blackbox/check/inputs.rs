use serde_json::{Value, json};
use stile_tests::objects::{create, delete, documents, merged, pod, privileged_pod};
use stile_tests::{Workspace, assert_mentions, stile};

use super::{PRIVILEGED, check, column};

#[test]
fn every_form_of_an_object_gets_the_same_verdict() {
    let pod = privileged_pod("web");
    let untyped = merged(pod.clone(), json!({"apiVersion": null, "kind": null}));
    let forms = [
        PRIVILEGED.as_bytes().to_vec(),
        format!("\u{feff}---\n# none\n---\n{PRIVILEGED}---\n").replace('\n', "\r\n").into(),
        format!("\u{feff}{PRIVILEGED}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        PRIVILEGED.replace("privileged: yes", "privileged: no\n        <<: {privileged: on}").into(),
        format!("{pod:#}").replace("  ", "\t").into(),
        pod.to_string().replace(r#""privileged":true"#, r#""privileged":false,"privileged":true"#).into(),
        json!({"apiVersion": "v1", "kind": "List", "items": [pod]}).to_string().into(),
        json!({"apiVersion": "v1", "kind": "PodList", "items": [untyped]}).to_string().into(),
        create(&pod).to_string().into(),
        create(&pod)["request"].to_string().into(),
    ];
    let verdicts = forms.map(|form| {
        let mut verdict = column(&check(&[], form, &["-o", "json"]).expect_code(1).results(), "violations");
        // Each form has its fields on other lines.
        verdict[0].as_array_mut().unwrap().iter_mut().for_each(|violation| _ = violation["line"].take());
        verdict
    });
    assert_eq!(verdicts[0][0][0]["rule"], "privileged");
    verdicts.iter().for_each(|verdict| assert_eq!(*verdict, verdicts[0]));
}

#[test]
fn results_keep_the_order_of_the_input() {
    let workspace = Workspace::new();
    workspace.write("z.json", format!("{}{}", pod("a"), pod("b")));
    workspace.write("all/b.yml", documents([&pod("e"), &pod("f")]));
    workspace.write("all/a/x.YAML", pod("d").to_string());
    workspace.write("all/README.md", "not: [yaml");
    let run = workspace.stile(&["check", "-o", "json", "z.json", "-", "all"]).stdin(pod("c").to_string());
    let results = run.run().expect_code(0).results();
    assert_eq!(column(&results, "name"), json!(["a", "b", "c", "d", "e", "f"]));
    assert_eq!(column(&results, "source"), json!(["z.json", "z.json", "-", "all/a/x.YAML", "all/b.yml", "all/b.yml"]));
}

#[test]
fn other_yaml_is_skipped_in_a_folder_and_refused_by_name() {
    let workspace = Workspace::new();
    workspace.write("app/pod.yaml", pod("web").to_string());
    workspace.write("app/values.yaml", "replicas: 2\n");
    assert_mentions(
        &workspace.stile(&["check", "app"]).run().expect_code(0).stderr,
        &["note: app/values.yaml:1: skipped"],
    );
    let named = workspace.stile(&["check", "app/values.yaml"]).run().expect_code(2);
    assert_mentions(&named.stderr, &["app/values.yaml:1: not a Kubernetes object"]);

    workspace.write("app/typo.yaml", PRIVILEGED.replace("kind", "Kind"));
    assert_mentions(
        &workspace.stile(&["check", "app"]).run().expect_code(2).stderr,
        &["app/typo.yaml:1: the object has no kind"],
    );
}

#[test]
fn a_bad_file_does_not_hide_the_others() {
    let workspace = Workspace::new();
    workspace.write("a.yaml", "kind: Pod\nspec: a: b\n");
    workspace.write("b.yaml", PRIVILEGED);
    let output = workspace.stile(&["check", "-o", "json", ".", "missing.yaml"]).run().expect_code(2);
    assert_eq!(column(&output.results(), "allowed"), json!([false]));
    assert_mentions(&output.stderr, &["a.yaml:2: invalid YAML", "missing.yaml: cannot be read"]);
}

#[test]
fn a_namespace_that_yaml_reads_as_a_boolean_is_refused() {
    let output = check(&[], PRIVILEGED.replace("name: web", "name: web\n  namespace: no"), &[]).expect_code(2);
    assert_mentions(&output.stderr, &["app.yaml:1: metadata.namespace is a boolean"]);
}

#[test]
fn a_misspelt_kind_does_not_pass_for_allowed() {
    for (api_version, kind, advice) in [
        ("v1", "pod", "write Pod and v1"),
        ("apps/v1", "Pod", "write Pod and v1"),
        ("apps/v1", "Daemonset", "write DaemonSet"),
        ("v1", "Pod.", "not the name of a kind"),
    ] {
        let object = merged(privileged_pod("web"), json!({"apiVersion": api_version, "kind": kind}));
        assert_mentions(&check(&[], object.to_string(), &[]).expect_code(2).stderr, &["app.yaml:1: ", advice]);
    }
}

#[test]
fn a_request_gets_a_verdict_or_its_defect_is_named() {
    let request = |changes: Value| merged(create(&privileged_pod("web"))["request"].take(), changes).to_string();
    check(&[], request(json!({"uid": null, "resource": null, "userInfo": null})), &[]).expect_code(1);
    for (changes, defect) in [
        (json!({"operation": null}), "operation is missing"),
        (json!({"object": null}), "object is missing"),
        (json!({"kind": {"kind": "pod"}}), "the object's kind is \"Pod\""),
    ] {
        assert_mentions(&check(&[], request(changes), &[]).expect_code(2).stderr, &["app.yaml:1: ", defect]);
    }
    let results = check(&[], delete(&privileged_pod("web")).to_string(), &["-o", "json"]).expect_code(0).results();
    assert_eq!((&results[0]["name"], &results[0]["object"]), (&json!("web"), &Value::Null));
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let aliases: String = (1..40).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1)).collect();
    for (input, limit) in [
        (format!("{PRIVILEGED}a0: &a0 {}\n{aliases}", "x".repeat(100)), "aliases expand past the limit of 32 MiB"),
        (format!("{PRIVILEGED}deep: {}{}", "[".repeat(100), "]".repeat(100)), "limit of 100"),
        (format!("{PRIVILEGED}large: {}", "x".repeat(32 << 20)), "limit of 32 MiB"),
    ] {
        assert_mentions(&check(&[], input, &[]).expect_code(2).stderr, &["app.yaml:", limit]);
    }
    check(&[], format!("{}\n", create(&merged(pod("deep"), json!({"x": nested(99)})))), &[]).expect_code(0);
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!([inner]))
}

#[test]
fn endless_input_is_refused() {
    let script = r#"yes 'a: 1' | "$0" check -"#;
    assert_mentions(&stile(&[]).in_shell(script).run().expect_code(2).stderr, &["-: ", "32 MiB"]);
}

#[test]
fn a_closed_pipe_leaves_the_exit_code_alone() {
    let script = r#"{ "$0" check -; echo "exit $?" >&2; } | true"#;
    // More than a pipe holds, so the write fails however late the reader leaves.
    let run = stile(&[]).in_shell(script).stdin(format!("---\n{PRIVILEGED}").repeat(200));
    assert_eq!(run.run().stderr, "exit 1\n");
}
