use serde_json::json;
use stile_tests::objects::{builtin, pod, privileged_pod, workload};
use stile_tests::{Workspace, assert_mentions};

use super::check;

#[test]
fn the_text_shows_what_mutators_would_do_to_a_workloads_pods() {
    let policies = [builtin("secure", "secure-defaults", json!({}))];
    let input = workload("CronJob", &pod("web")).to_string();
    assert_mentions(
        &check(&policies, &input, &[]).expect_code(0).stdout,
        &["Pods of spec.jobTemplate.spec.template changed by secure:\n    + spec."],
    );
    assert_eq!(check(&policies, &input, &["-o", "json"]).results()[0]["mutations"], json!([]));
}

#[test]
fn quiet_prints_failures_alone() {
    let workspace = Workspace::new();
    workspace.write("app/pod.yaml", pod("fine").to_string());
    workspace.write("app/values.yaml", "replicas: 2\n");
    let passed = workspace.stile(&["check", "-q", "app"]).run().expect_code(0);
    assert_eq!(passed.stdout + &passed.stderr, "");
    assert_mentions(&workspace.stile(&["check", "-q", "--fail-on", "warn", "app"]).run().stdout, &["warned by"]);

    workspace.write("app/root.yaml", privileged_pod("root").to_string());
    let failed = workspace.stile(&["check", "-q", "app"]).run().expect_code(1).stdout;
    assert_mentions(&failed, &["denied by baseline/privileged", "2 objects"]);
    assert!(!failed.contains("fine") && !failed.contains("warned"), "{failed}");
}
