use std::path::Path;

use serde_json::json;
use stile_tests::{Output, assert_mentions, stile};

use super::column;

fn check_in_repository(args: &[&str]) -> Output {
    stile(&["check"]).args(args).current_dir(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..")).run()
}

#[test]
fn the_first_example_passes_the_default_with_warnings() {
    let output = check_in_repository(&["examples/manifests/web.yaml"]).expect_code(0);
    assert_mentions(&output.stdout, &["warned by restricted/", "2 objects: 2 allowed (1 with warnings), 0 denied"]);
}

#[test]
fn the_example_policies_deny_only_the_node_agent() {
    let results = check_in_repository(&["-c", "examples/policies.yaml", "-o", "json", "examples/manifests"])
        .expect_code(1)
        .results();
    assert_eq!(column(&results, "name"), json!(["migrate", "node-agent", "web", "web"]));
    assert_eq!(column(&results, "allowed"), json!([true, false, true, true]));
    assert_eq!(
        column(results[0]["mutations"].as_array().unwrap(), "policy"),
        json!(["mirror", "resources", "secure-defaults"])
    );
}

#[test]
fn the_manual_shows_what_its_examples_print() {
    let manual = include_str!("../../../../docs/check.md");
    let transcripts: Vec<&str> = manual.split("```console\n$ stile check ").skip(1).collect();
    assert!(!transcripts.is_empty());
    for transcript in transcripts {
        let (args, shown) = transcript.split_once("```").unwrap().0.split_once('\n').unwrap();
        assert_eq!(check_in_repository(&args.split(' ').collect::<Vec<_>>()).stdout, shown, "{args}");
    }
}
