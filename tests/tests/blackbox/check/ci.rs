//! Annotations, the GitHub Action and the pre-commit hook.

use serde_json::{Value, json};
use stile_tests::objects::{builtin, documents, privileged_pod, with_spec};
use stile_tests::{Output, Workspace, assert_mentions, stile};

use super::{PRIVILEGED, check};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn baseline(name: &str, mode: &str) -> Value {
    with_spec(builtin(name, "pod-security", json!({"level": "baseline"})), json!({"mode": mode}))
}

/// Each workflow command, without its message.
fn annotations(output: &Output) -> Vec<&str> {
    let commands = output.stdout.lines().filter_map(|line| line.trim_start().strip_prefix("::"));
    commands.map(|command| command.split_once("::").unwrap().0).collect()
}

fn definition(file: &str) -> Value {
    let text = std::fs::read(format!("{ROOT}/{file}")).unwrap();
    serde_json::from_str(&stile_manifest::parse(file, &text).unwrap()[0].doc.root().to_json()).unwrap()
}

#[test]
fn each_finding_is_an_annotation_at_its_line() {
    let policies = [baseline("a", "enforce"), baseline("b", "warn"), baseline("c", "audit")];
    let output = check(&policies, PRIVILEGED, &["-o", "github"]).expect_code(1);
    assert_eq!(
        annotations(&output),
        [
            "error file=app.yaml,line=10,title=a/privileged",
            "warning file=app.yaml,line=10,title=b/privileged",
            "notice file=app.yaml,line=10,title=c/privileged"
        ]
    );
    assert_mentions(&output.stdout, &["::app.yaml:10: Pod default/web: denied by a/privileged: ", "\n1 object: "]);
}

#[test]
fn a_bad_input_is_annotated_at_its_line() {
    let input = PRIVILEGED.replace("securityContext", "securitycontext");
    let output = check(&[], &input, &["-o", "github", "missing.yaml"]).expect_code(2);
    assert_eq!(annotations(&output), ["error title=stile", "error file=app.yaml,line=9,title=stile"]);
    let log = check(&[], &input, &["-o", "sarif"]).json();
    let notification = &log["runs"][0]["invocations"][0]["toolExecutionNotifications"][0];
    assert_eq!(notification["locations"][0]["physicalLocation"]["region"]["startLine"], 9);
}

#[test]
fn annotations_name_files_from_the_root_of_the_repository() {
    let workspace = Workspace::new();
    workspace.write(".git/HEAD", "");
    workspace.write("deploy/policies.yaml", documents([&baseline("a", "enforce")]));
    workspace.write("apps/a,b: 100%.yaml", PRIVILEGED);
    let run =
        |input| stile(&["check", "-c", "policies.yaml", "-o", "github", input]).current_dir(&workspace.path("deploy"));
    let output = run("../apps").run();
    assert_eq!(annotations(&output), ["error file=apps/a%2Cb%3A 100%25.yaml,line=10,title=a/privileged"]);
    assert_eq!(annotations(&run("-").stdin(PRIVILEGED).run()), ["error title=a/privileged"]);
}

#[test]
fn text_from_the_input_stays_inside_its_annotation() {
    let name = "\r\n::warning::forged %0A ##[error] \u{1b}[2J\u{202e}";
    let mut pod = privileged_pod(name);
    pod["spec"]["containers"][0]["name"] = json!(name);
    let output = check(&[baseline("a", "enforce")], pod.to_string(), &["-o", "github"]).expect_code(1);
    assert_eq!(annotations(&output), ["error file=app.yaml,line=1,title=a/privileged"]);
    assert_mentions(&output.stdout, &["forged %250A"]);
    for part in ["%0A", "##[", "\r", "\u{1b}", "\u{202e}"] {
        assert!(!output.stdout.contains(part), "{part:?} in {}", output.stdout);
    }
}

/// Runs the action's last step as a runner does, with the binary under test.
fn run_action(workspace: &Workspace, with: &Value) -> Output {
    let action = definition("action.yml");
    let steps = action["runs"]["steps"].as_array().unwrap();
    assert!(steps.iter().filter_map(|step| step["run"].as_str()).all(|script| !script.contains("${{")));
    let step = steps.last().unwrap();
    let script = format!("export INPUT_STILE=\"$0\"; {}", step["run"].as_str().unwrap());
    let mut run = stile(&[]).in_shell(&script).current_dir(workspace.root());
    for (variable, expression) in step["env"].as_object().unwrap() {
        let input = expression.as_str().unwrap().strip_prefix("${{ inputs.").unwrap().strip_suffix(" }}").unwrap();
        let default = action["inputs"].get(input).unwrap()["default"].as_str();
        run = run.env(variable, with[input].as_str().or(default).unwrap_or_default());
    }
    run.env("GITHUB_ACTION_PATH", ROOT)
        .env("RUNNER_TEMP", workspace.root())
        .env("GITHUB_OUTPUT", workspace.path(".outputs"))
        .run()
}

#[test]
fn the_action_annotates_and_writes_sarif_and_takes_inputs_as_text() {
    let workspace = Workspace::new();
    workspace.write("my policies/a.yaml", documents([&baseline("a", "warn")]));
    workspace.write("-$(touch ran) *.yaml", PRIVILEGED);
    let mut with =
        json!({"paths": "\n -$(touch ran) *.yaml\r\n", "config": "my policies", "sarif-file": "out/a.sarif"});
    let output = run_action(&workspace, &with).expect_code(0);
    assert_eq!(annotations(&output), ["warning file=-$(touch ran) *.yaml,line=10,title=a/privileged"]);
    assert!(!workspace.path("ran").exists());

    with["args"] = json!("--fail-on\nwarn\n");
    run_action(&workspace, &with).expect_code(1);
    let read = |name| std::fs::read_to_string(workspace.path(name)).unwrap();
    let log: Value = serde_json::from_str(&read("out/a.sarif")).unwrap();
    assert_eq!(log["runs"][0]["results"][0]["ruleId"], "a/privileged");

    with["paths"] = json!("missing.yaml");
    run_action(&workspace, &with).expect_code(2);
    assert!(!workspace.path("out/a.sarif").exists());
    assert_eq!(read(".outputs"), "exit-code=0\nexit-code=1\nexit-code=2\n");
}

#[test]
fn the_action_passes_known_violations_and_annotates_a_new_one() {
    let workspace = Workspace::new();
    workspace.write("policies.yaml", documents([&baseline("a", "enforce")]));
    workspace.write("apps/old.yaml", PRIVILEGED);
    workspace.stile(&["check", "-c", "policies.yaml", "--write-baseline", "known.yaml", "apps"]).run().expect_code(0);
    let with = json!({"paths": "apps", "config": "policies.yaml", "baseline": "known.yaml"});
    assert!(annotations(&run_action(&workspace, &with).expect_code(0)).is_empty());

    workspace.write("apps/new.yaml", PRIVILEGED.replace("name: web", "name: api"));
    let output = run_action(&workspace, &with).expect_code(1);
    assert_eq!(annotations(&output), ["error file=apps/new.yaml,line=10,title=a/privileged"]);
}

#[test]
fn every_format_reports_a_fixed_entry() {
    let workspace = Workspace::new();
    workspace.write("policies.yaml", documents([&baseline("a", "enforce")]));
    workspace.write("app.yaml", PRIVILEGED);
    let run = |args: &[&str]| workspace.stile(&["check", "-c", "policies.yaml", "app.yaml"]).args(args).run();
    run(&["--write-baseline", "known.yaml"]).expect_code(0);
    let report = |format| run(&["--baseline", "known.yaml", "-o", format]).expect_code(0);
    assert_eq!(report("sarif").json()["runs"][0]["results"][0]["baselineState"], "unchanged");

    workspace.write("app.yaml", PRIVILEGED.replace("yes", "no"));
    assert_eq!(report("json").json()["fixed"][0]["file"], "known.yaml");
    for format in ["junit", "sarif", "github"] {
        assert_mentions(&report(format).stdout, &["known.yaml", "a/privileged"]);
    }
}

#[test]
fn the_manual_shows_the_annotations_that_its_example_prints() {
    let transcript = include_str!("../../../../docs/ci.md").split_once("```console\n$ stile ").unwrap().1;
    let (args, shown) = transcript.split_once("```").unwrap().0.split_once('\n').unwrap();
    assert_eq!(stile(&[]).args(args.split(' ')).current_dir(ROOT.as_ref()).run().stdout, shown);
}

#[test]
fn the_pre_commit_hook_checks_the_repository() {
    let hook = definition(".pre-commit-hooks.yaml")[0].take();
    let entry = hook["entry"].as_str().unwrap().strip_prefix("stile ").unwrap().split(' ');
    let args: Vec<&str> = entry.chain(hook["args"].as_array().unwrap().iter().filter_map(Value::as_str)).collect();
    let workspace = Workspace::new();
    workspace.write("apps/web.yaml", PRIVILEGED);
    assert_mentions(&workspace.stile(&args).run().expect_code(1).stdout, &["apps/web.yaml:10: denied"]);
    workspace.write("apps/web.yaml", PRIVILEGED.replace("yes", "no"));
    workspace.stile(&args).run().expect_code(0);
}
