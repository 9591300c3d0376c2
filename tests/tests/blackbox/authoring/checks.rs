//! The `check` hook, through each SDK's real component.

use stile_tests::{Project, Workspace, assert_mentions};

use super::modules::{GO, JS, PYTHON, built_and_tested};

/// The suite of `stile new --check`, and one for the probe.
fn checks_workloads(language: &str, module: &[u8]) {
    let (workspace, project) = (Workspace::new(), Project::of_check(language));
    let suite = include_str!("probe.test.yaml");
    let capabilities = suite.lines().find(|line| line.starts_with("capabilities:")).unwrap();
    let new_suite = std::fs::read_to_string(project.path("policy.test.yaml")).unwrap();
    workspace.write("new.test.yaml", format!("{capabilities}\n{new_suite}"));
    workspace.write("probe.test.yaml", suite);
    workspace.write("policy.wasm", module);
    assert_mentions(&workspace.stile(&["test"]).run().expect_code(0).stdout, &["7 passed"]);
}

#[test]
fn python_checks_workloads() {
    checks_workloads("python", &PYTHON);
}

#[test]
fn js_checks_workloads() {
    checks_workloads("js", &JS);
}

#[test]
fn go_checks_workloads() {
    checks_workloads("go", &GO);
}

#[test]
fn rust_checks_workloads() {
    let project = Project::of_check("rust");
    built_and_tested(&project);
    let facts = project.stile(&["inspect", "policy.wasm", "--output", "json"]).run().expect_code(0).json();
    assert_eq!([&facts["hooks"][0], &facts["kinds"][0]], ["check", "kueue.x-k8s.io/Workload"]);
}
