use std::fs;

use serde_json::{Value, json};
use stile_tests::objects::{builtin, documents, merged, pod, privileged_pod, with_spec, workload};
use stile_tests::{Output, Workspace, assert_mentions};

use super::{FORMATS, column};

fn container(name: &str, context: Value) -> Value {
    json!({"name": name, "image": "registry.example.com/app:1", "securityContext": context})
}

fn web(containers: &[Value]) -> Value {
    workload("Deployment", &merged(pod("web"), json!({"spec": {"containers": containers}})))
}

fn privileged(name: &str) -> Value {
    container(name, json!({"privileged": true}))
}

/// A repository whose baseline holds what `files` violate.
fn recorded(files: &[(&str, Value)]) -> Workspace {
    let workspace = Workspace::new();
    for (name, object) in files {
        workspace.write(name, object.to_string());
    }
    workspace.stile(&["check", "--write-baseline", "known.yaml", "."]).run().expect_code(0);
    workspace
}

fn against(workspace: &Workspace, args: &[&str]) -> Output {
    workspace.stile(&["check", "--baseline", "known.yaml"]).args(args).run()
}

fn stored(workspace: &Workspace) -> String {
    fs::read_to_string(workspace.path("known.yaml")).unwrap()
}

#[test]
fn an_entry_survives_moved_lines_a_renamed_file_and_reordered_containers() {
    let workspace = recorded(&[("a.yaml", web(&[privileged("app"), container("log", json!({}))]))]);
    let before = stored(&workspace);
    assert_mentions(&before, &["source: a.yaml", "containers[app].securityContext.privileged"]);

    fs::remove_file(workspace.path("a.yaml")).unwrap();
    workspace.write("moved/b.yaml", format!("\n\n{:#}", web(&[container("log", json!({})), privileged("app")])));
    let output = against(&workspace, &[".", "--fail-on", "warn"]).expect_code(0);
    assert_mentions(&output.stdout, &["allowed by the baseline", "baselined by baseline/privileged"]);
    assert!(!output.stderr.contains("fixed"), "{}", output.stderr);

    workspace.stile(&["check", "--write-baseline", "known.yaml", "."]).run().expect_code(0);
    assert_eq!(stored(&workspace), before.replace("a.yaml", "moved/b.yaml"));
}

#[test]
fn a_new_a_second_or_a_worse_violation_fails() {
    let mounting =
        |path: &str| merged(pod("logs"), json!({"spec": {"volumes": [{"name": "host", "hostPath": {"path": path}}]}}));
    let workspace = recorded(&[("web.yaml", web(&[privileged("app")])), ("logs.yaml", mounting("/var/log"))]);
    for (file, changed) in [
        ("web.yaml", web(&[privileged("app"), privileged("debug")])),
        ("logs.yaml", mounting("/")),
        ("copy.yaml", web(&[privileged("app")])),
        ("other.yaml", privileged_pod("other")),
    ] {
        let before = fs::read(workspace.path(file)).unwrap_or_default();
        workspace.write(file, changed.to_string());
        let output = against(&workspace, &["--quiet", "."]).expect_code(1);
        assert!(output.stdout.starts_with(&format!("./{file}:")), "{}", output.stdout);
        assert_eq!(output.stdout.matches("denied by").count(), 1, "{}", output.stdout);
        workspace.write(file, before);
    }
}

#[test]
fn one_environment_cannot_use_the_entry_of_another() {
    let workspace = recorded(&[("dev/web.yaml", privileged_pod("web")), ("prod/web.yaml", pod("web"))]);
    assert!(!against(&workspace, &["prod"]).expect_code(0).stderr.contains("fixed"));
    workspace.write("eu/web.yaml", privileged_pod("web").to_string());
    against(&workspace, &["eu"]).expect_code(1);
    fs::remove_dir_all(workspace.path("eu")).unwrap();
    workspace.write("prod/web.yaml", privileged_pod("web").to_string());
    against(&workspace, &["prod"]).expect_code(1);
    workspace.write("dev/web.yaml", pod("web").to_string());
    against(&workspace, &["."]).expect_code(1);
}

#[test]
fn a_run_on_one_folder_does_not_take_another_that_moved_for_fixed() {
    let workspace = recorded(&[("a/a.yaml", privileged_pod("a")), ("b/b.yaml", privileged_pod("b"))]);
    fs::rename(workspace.path("b"), workspace.path("c")).unwrap();
    assert!(!against(&workspace, &["--write-baseline", "known.yaml", "a"]).expect_code(0).stderr.contains("fixed"));
    against(&workspace, &["."]).expect_code(0);
}

#[test]
fn what_was_fixed_or_deleted_is_reported_in_every_format() {
    let workspace = recorded(&[("a.yaml", privileged_pod("a")), ("b.yaml", privileged_pod("b"))]);
    workspace.write("a.yaml", pod("a").to_string());
    let fixed = |name: &str| format!("Pod default/{name} no longer has this violation of baseline/privileged");
    for format in FORMATS {
        let output = against(&workspace, &[".", "-o", format]).expect_code(0);
        assert_mentions(&output.stderr, &["fixed: known.yaml:", &fixed("a")]);
        assert!(!output.stderr.contains(&fixed("b")));
    }
    let results = against(&workspace, &["b.yaml", "-o", "json"]).results();
    assert!(
        column(results[0]["violations"].as_array().unwrap(), "effect")
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it == "baselined")
    );

    workspace.write("b.yaml", "kind: [");
    assert!(!against(&workspace, &["."]).expect_code(2).stderr.contains(&fixed("b")));
    fs::remove_file(workspace.path("b.yaml")).unwrap();
    assert_mentions(&against(&workspace, &["."]).expect_code(0).stderr, &[&fixed("b")]);
}

#[test]
fn with_both_flags_the_baseline_only_shrinks() {
    let workspace = recorded(&[("a.yaml", privileged_pod("fixed")), ("b.yaml", privileged_pod("unchecked"))]);
    workspace.write("a.yaml", privileged_pod("fresh").to_string());
    against(&workspace, &["--write-baseline", "known.yaml", "a.yaml"]).expect_code(1);
    let names: Vec<String> =
        stored(&workspace).lines().filter(|line| line.contains(" name: ")).map(Into::into).collect();
    assert_eq!(names, ["    name: unchecked"]);
}

#[test]
fn nothing_is_lost_to_a_wrong_file_or_a_bad_input() {
    let workspace = recorded(&[("a.yaml", privileged_pod("a"))]);
    let before = stored(&workspace);
    workspace.stile(&["check", "--write-baseline", "known.yaml", "missing.yaml"]).run().expect_code(2);
    let refused = workspace.stile(&["check", "--write-baseline", "a.yaml", "."]).run().expect_code(2);
    assert_mentions(&refused.stderr, &["a.yaml exists and is no baseline"]);
    assert_eq!(stored(&workspace), before);

    workspace.write("known.yaml", format!("\u{feff}# Ours.\n{before}---\n").replace('\n', "\r\n"));
    against(&workspace, &["a.yaml"]).expect_code(0);
    for (content, error) in [
        (before.replace("stile.dev/v1", "stile.dev/v2"), "known.yaml:1: this release"),
        (before.replace("rule:", "rules:"), "unknown field `rules`"),
        (String::new(), "make one with --write-baseline"),
    ] {
        workspace.write("known.yaml", content);
        assert_mentions(&against(&workspace, &["a.yaml"]).expect_code(2).stderr, &[error]);
    }
}

#[test]
fn neither_secret_data_nor_a_failed_policy_is_recorded() {
    let rule = |name: &str, validation: Value| {
        let policy = builtin(name, "cel", json!({"validations": [validation]}));
        with_spec(policy, json!({"match": {"kinds": ["Secret"]}}))
    };
    let quoting =
        json!({"expression": "false", "messageExpression": "'weak: ' + object.data.key", "fieldPath": "data.key"});
    let workspace = Workspace::new();
    let failing = json!({"expression": "object.data.absent == ''"});
    workspace.write("policies.yaml", documents(&[rule("quoting", quoting), rule("failing", failing)]));
    let secret =
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"key": "aHVudGVyMg=="}});
    let write = workspace.stile(&["check", "-c", "policies.yaml", "--write-baseline", "known.yaml", "-"]);
    write.stdin(secret.to_string()).run().expect_code(1);
    let text = stored(&workspace);
    assert_mentions(&text, &["weak: [redacted]"]);
    assert!(!["aHVudGVyMg", "digest", "failing"].iter().any(|part| text.contains(part)), "{text}");
}
