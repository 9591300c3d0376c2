//! `stile schema` and `stile completions`.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use stile_tests::{Run, Workspace, assert_mentions, stile};

fn resource(kind: &str, spec: Value) -> Value {
    json!({"apiVersion": "stile.dev/v1", "kind": kind, "metadata": {"name": "a"}, "spec": spec})
}

fn documents(folder: &str) -> Vec<(String, Value)> {
    let found = stile_manifest::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder)).unwrap();
    found.into_iter().map(|one| (one.source, serde_json::from_str(&one.doc.to_string()).unwrap())).collect()
}

/// The settings of each case of the built-ins' own suites that expects them to load, as a resource.
fn resources_of_suites() -> Vec<(String, Value)> {
    let mut resources = Vec::new();
    for (file, suite) in ["policies", "engines"].into_iter().flat_map(documents) {
        for case in suite["cases"].as_array().into_iter().flatten().filter(|_| suite["module"].is_string()) {
            let Some(settings) = case.get("settings").or(suite.get("settings")) else { continue };
            let spec = json!({"module": suite["module"], "settings": settings});
            match (case["expect"]["verdict"].as_str(), case["expect"]["state"].as_str()) {
                (Some("error"), _) | (_, Some("error")) => {}
                (Some(_), _) => resources.push((file.clone(), resource("ClusterWasmPolicy", spec))),
                (None, _) => resources.push((file.clone(), resource("WorkloadCheck", json!({"checks": [spec]})))),
            }
        }
    }
    resources
}

#[test]
fn the_schema_takes_what_loads_and_points_at_mistakes() {
    let schema = stile(&["schema"]).run().expect_code(0).json();
    let validator = jsonschema::options().should_validate_formats(false).build(&schema).unwrap();
    let errors = |document: &Value| -> Vec<String> {
        validator.iter_errors(document).map(|error| format!("{}: {error}", error.instance_path())).collect()
    };
    let sound = [documents("examples"), resources_of_suites()].concat();
    assert!(sound.len() > 100);
    for (file, document) in sound {
        assert_eq!(errors(&document), [""; 0], "{file}");
    }

    let policy = |spec: Value| resource("ClusterWasmPolicy", spec);
    let images = |settings: Value| json!({"module": "builtin:allowed-images", "settings": settings});
    assert_eq!(errors(&policy(json!({"module": "oci://example.com/a:1", "settings": {"any": 1}}))), [""; 0]);
    for (document, expected) in [
        (policy(images(json!({"forbidLatets": true}))), "forbidLatets"),
        (resource("WasmPolicy", images(json!({"allow": "one"}))), "/spec/settings/allow"),
        (policy(json!({"module": "builtin:allowed-image"})), "/spec/module"),
        (policy(json!({"module": "builtin:time-window"})), "/spec/module"),
        (policy(json!({"module": "builtin:rego"})), "settings"),
        (policy(json!({"module": "builtin:pod-security", "mode": "enforced"})), "/spec/mode"),
        (policy(json!({"module": "builtin:pod-security", "match": {"kind": ["Pod"]}})), "/spec/match"),
        (resource("WorkloadCheck", json!({"checks": [{"module": "builtin:budget", "settings": {}}]})), "limit"),
        (resource("Exemption", json!({"policies": [{"name": "a"}]})), "expires"),
        (resource("StileConfig", json!({"bypassNamespace": []})), "bypassNamespace"),
        (resource("ClusterWasmPolicies", json!({})), "/kind"),
    ] {
        assert_mentions(&errors(&document).join("\n"), &[expected]);
    }
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let workspace = Workspace::new();
    let script = workspace.write("stile.bash", stile(&["completions", "bash"]).run().expect_code(0).stdout);
    for (words, expected) in
        [("stile expl", "explain"), ("stile test --upd", "--update"), ("stile test -o ju", "junit")]
    {
        let complete = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
            _stile stile "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}""#;
        let run = Run::new(Command::new("bash")).args(["-c", complete]).arg(&script).args(words.split(' '));
        assert_eq!(run.run().expect_code(0).stdout.trim(), expected);
    }
    for shell in ["zsh", "fish", "powershell"] {
        assert_mentions(&stile(&["completions", shell]).run().expect_code(0).stdout, &["as-written"]);
    }
}
