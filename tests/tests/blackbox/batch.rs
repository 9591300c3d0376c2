//! Commands that spread their work over the cores.

use serde_json::{Value, json};
use stile_tests::objects::{bare, builtin, documents, ingress, labelled, pod, with_spec};
use stile_tests::{Workspace, assert_mentions, hostile};

/// Pods labelled `app: slow` loop until their time is up.
fn with_slow_policy() -> Workspace {
    let files = Workspace::new();
    files.write(hostile::FILE, hostile::MODULE);
    let slow = with_spec(hostile::policy_for("slow", "slow", "validate", "loop"), json!({"limits": {"time": "150ms"}}));
    files.write("policy.yaml", slow.to_string());
    files
}

fn slow_pod(name: &str) -> Value {
    labelled(pod(name), json!({"app": "slow"}))
}

fn assert_in_order(text: &str, parts: impl IntoIterator<Item = String>) {
    parts.into_iter().fold(text, |rest, part| {
        rest.split_once(&part).unwrap_or_else(|| panic!("{part:?} is missing or out of order in:\n{text}")).1
    });
}

#[test]
fn check_reports_objects_and_bad_inputs_in_the_order_of_the_files() {
    let (files, is_bad) = (with_slow_policy(), |number: &usize| number % 10 == 9);
    for number in 0..100 {
        let object = if number % 50 == 0 { slow_pod("web") } else { pod("web") };
        let text = if is_bad(&number) { r#"{"kind": "Pod""#.into() } else { object.to_string() };
        files.write(&format!("pods/{number:03}.yaml"), text);
    }
    let output = files.stile(&["check", "-c", "policy.yaml", "pods"]).run().expect_code(2);
    let line = |number: usize| {
        format!("{number:03}.yaml:1: Pod default/web: {}", if number.is_multiple_of(50) { "denied" } else { "allowed" })
    };
    assert_in_order(&output.stdout, (0..100).filter(|number| !is_bad(number)).map(line));
    assert_in_order(&output.stderr, (0..100).filter(is_bad).map(|number| format!("error: pods/{number:03}.yaml")));
    assert!(!output.stderr.contains("checked"), "progress without a terminal: {}", output.stderr);
}

#[test]
fn a_lookup_finds_every_earlier_input_and_no_later_one() {
    let files = Workspace::new();
    let lookup = json!({"capabilities": {"lookup": ["networking.k8s.io/ingresses"]}});
    files.write("policy.yaml", with_spec(builtin("hosts", "unique-ingress-host", json!({})), lookup).to_string());
    let triple = |number: usize| {
        let [first, second] = ["a", "b"].map(|name| ingress(&format!("{name}{number}"), &format!("{number}.test")));
        [bare("ConfigMap", "default", &format!("c{number}")), first, second]
    };
    files.write("input.yaml", documents(&(0..40).flat_map(triple).collect::<Vec<_>>()));
    let output = files.stile(&["check", "-c", "policy.yaml", "-o", "json", "input.yaml"]).run().expect_code(1);
    let allowed: Vec<bool> = output.results().iter().map(|result| result["allowed"] == true).collect();
    assert_eq!(allowed, [true, true, false].repeat(40));
}

#[test]
fn suites_report_and_log_in_the_order_of_their_files() {
    let files = Workspace::new();
    files.write(hostile::FILE, hostile::MODULE);
    for number in 0..8 {
        let settings = json!({"during": "validate", "behaviour": {"burn": (8 - number) * 100_000}});
        let case = json!({"name": "burns", "object": pod("web"), "expect": {"verdict": "allowed"}});
        let suite = json!({"module": format!("./{}", hostile::FILE), "settings": settings, "cases": [case]});
        files.write(&format!("{number}a.test.yaml"), suite.to_string());
        let skipped = json!({"name": "later", "template": "t.yaml", "constraint": "c.yaml", "skip": true, "cases": []});
        let suite = json!({"apiVersion": "test.gatekeeper.sh/v1alpha1", "kind": "Suite", "tests": vec![skipped; 20]});
        files.write(&format!("{number}b.test.yaml"), suite.to_string());
        files.write(&format!("{number}c.test.yaml"), suite.to_string());
    }
    let output = files.stile(&["test"]).run().expect_code(0);
    assert_in_order(&output.stdout, (0..8).map(|number| format!("{number}a.test.yaml:1: burns")));
    let warnings = |number| ["b", "c"].map(|name| vec![format!("{number}{name}.test.yaml:1: later is skipped"); 20]);
    assert_in_order(&output.stderr, (0..8).flat_map(warnings).flatten());
}

#[test]
fn a_terminal_shows_progress_and_is_left_without_it() {
    let files = with_slow_policy();
    files.write("pods.yaml", documents(&[slow_pod("first"), slow_pod("second")]));
    let run = files.stile(&[]).env("TERM", "xterm").env("NO_COLOR", "1");
    let run = run.in_shell(r#"script --quiet --return --command "'$0' check -c policy.yaml pods.yaml" /dev/null"#);
    let screen = run.current_dir(files.root()).run().expect_code(1).stdout;
    assert_mentions(&screen, &["checked 1 of 2 objects\r\r\x1b[Kpods.yaml:"]);
    assert!(screen.ends_with("2 objects: 0 allowed, 2 denied\r\n"), "{screen:?}");
}
