//! The objects in the settings of `patch`, `generate` and `inject-sidecar` are held to their schemas.

use serde_json::Value;
use stile_tests::{Output, Workspace, assert_mentions, stile};

use super::patch::widget_crd;

/// A part of a Pod's spec with `@` for a name, a misspelling of that name, and the name.
const MISSPELLINGS: [(&str, &str, &str); 20] = [
    ("containers: [{name: a, @: b}]", "imge", "image"),
    ("containers: [{name: a, @: Always}]", "imagePulPolicy", "imagePullPolicy"),
    ("containers: [{name: a, @: [b]}]", "commands", "command"),
    ("containers: [{name: a, @: [b]}]", "arg", "args"),
    ("containers: [{name: a, @: /b}]", "working_dir", "workingDir"),
    ("containers: [{name: a, @: {}}]", "resource", "resources"),
    ("containers: [{name: a, resources: {@: {cpu: 1}}}]", "limit", "limits"),
    ("containers: [{name: a, resources: {@: {cpu: 1}}}]", "reqeusts", "requests"),
    ("containers: [{name: a, @: {}}]", "securtyContext", "securityContext"),
    ("containers: [{name: a, securityContext: {@: true}}]", "runAsNonroot", "runAsNonRoot"),
    ("containers: [{name: a, securityContext: {@: true}}]", "readOnlyRootFileSystem", "readOnlyRootFilesystem"),
    ("containers: [{name: a, securityContext: {@: false}}]", "priviledged", "privileged"),
    ("containers: [{name: a, ports: [{containerPort: 1, @: TCP}]}]", "protocal", "protocol"),
    ("containers: [{name: a, env: [{name: b, @: {}}]}]", "valueForm", "valueFrom"),
    ("containers: [{name: a, livenessProbe: {@: {port: 1}}}]", "httpget", "httpGet"),
    ("initContainers: [{name: a, @: Always}]", "restartPolcy", "restartPolicy"),
    ("initContainers: [{name: a, @: []}]", "volumeMount", "volumeMounts"),
    ("volumes: [{name: a, @: {}}]", "emtpyDir", "emptyDir"),
    ("volumes: [{name: a, @: {name: b}}]", "configmap", "configMap"),
    ("volumes: [{name: a, secret: {@: b}}]", "secretNmae", "secretName"),
];

/// Of nine lines, of which `part` is the eighth.
fn policy(number: usize, module: &str, part: &str) -> String {
    let (fields, open, close) = match module {
        "patch" => ("match: {kinds: [Pod]}", "{set: {spec: {", "}}}"),
        "generate" => (
            "capabilities: {write: [core/Pod]}",
            "{objects: [{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {",
            "}}]}",
        ),
        _ => ("mode: enforce", "{", "}"),
    };
    format!(
        "apiVersion: stile.dev/v1\nkind: ClusterWasmPolicy\nmetadata: {{name: p{number}}}\nspec:\n  \
         module: builtin:{module}\n  {fields}\n  settings: {open}\n    {part}{close}\n---\n"
    )
}

fn lint(policies: String, code: i32) -> Vec<Value> {
    let output = stile(&["lint", "-o", "json", "-"]).stdin(policies).run().expect_code(code);
    output.json()["findings"].as_array().unwrap().clone()
}

#[test]
fn each_misspelling_gets_its_line_and_a_name_that_loads() {
    for module in ["patch", "generate", "inject-sidecar"] {
        let policies = |is_mended: bool| -> String {
            let parts =
                MISSPELLINGS.map(|(part, wrong, right)| part.replace('@', if is_mended { right } else { wrong }));
            parts.iter().enumerate().map(|(number, part)| policy(number, module, part)).collect()
        };
        let findings = lint(policies(false), 1);
        assert_eq!(findings.len(), MISSPELLINGS.len(), "{module}: {findings:?}");
        for (number, (finding, (.., right))) in findings.iter().zip(MISSPELLINGS).enumerate() {
            assert_mentions(finding["message"].as_str().unwrap(), &[&format!("did you mean {right}?")]);
            assert_eq!(finding["line"], number * 9 + 8, "{module}: {finding}");
        }
        let findings = lint(policies(true), 0);
        assert!(findings.is_empty(), "{module}: {findings:?}");
    }
}

#[test]
fn a_sidecar_may_have_a_newer_field_but_no_wrong_type() {
    for (part, code, path, message) in [
        ("containers: [{name: a, warpDrive: 9}]", 0, "/containers/0/warpDrive", "has no such field"),
        ("containers: [{name: a, privileged: true}]", 0, "/containers/0/privileged", "under securityContext"),
        ("containers: [{name: a, image: b, images: c}]", 0, "/containers/0/images", "has no such field"),
        ("env: [{name: PORT, value: 80}]", 1, "/env/0/value", "expected a string, found a number"),
        ("volumeMounts: [{name: a, mountPath: /a, readonly: true}]", 1, "/volumeMounts/0/readonly", "readOnly?"),
    ] {
        let findings = lint(policy(0, "inject-sidecar", part), code);
        assert_eq!(findings[0]["path"], format!("/spec/settings{path}"));
        assert_mentions(findings[0]["message"].as_str().unwrap(), &[message]);
    }
}

/// Checks a Namespace. The object is at line 9.
fn generate(object: &str) -> Output {
    let workspace = Workspace::new();
    let policy = format!(
        "apiVersion: stile.dev/v1\nkind: ClusterWasmPolicy\nmetadata: {{name: a}}\nspec:\n  module: builtin:generate\n  \
         capabilities: {{write: [example.com/Widget, example.com/Gadget, core/ConfigMap]}}\n  settings:\n    \
         objects:\n      - {{{object}}}\n"
    );
    workspace.write("policy.yaml", policy);
    workspace.write("crd.yaml", widget_crd().to_string());
    let arguments = ["check", "-c", "policy.yaml", "--context", "crd.yaml", "-"];
    workspace.stile(&arguments).stdin("{apiVersion: v1, kind: Namespace, metadata: {name: a}}").run()
}

#[test]
fn a_generated_object_follows_its_crd_and_has_a_real_kind() {
    let custom = |kind: &str, rest: &str| format!("apiVersion: example.com/v1, kind: {kind}, metadata: {rest}");
    for (object, expected) in [
        (custom("Widget", "{name: a}, spec: {parts: [{id: a, wieght: 1}]}"), "did you mean weight?"),
        (custom("Widget", "{name: a}, spec: {parts: [{id: a, weight: much}]}"), "found a string"),
        (custom("Gadget", "{name: a, lables: {a: b}}"), "did you mean labels?"),
        ("apiVersion: v1, kind: Configmap, metadata: {name: a}".into(), "did you mean ConfigMap of v1?"),
    ] {
        assert_mentions(&generate(&object).expect_code(2).stderr, &["policy.yaml:9: ", expected]);
    }
    let unknown = generate(&custom("Gadget", "{name: a}, spec: {anything: 1}")).expect_code(0);
    assert_mentions(&unknown.stdout, &["Gadget"]);
    let unserved = generate("apiVersion: v2, kind: ConfigMap, metadata: {name: a}").expect_code(0);
    assert_mentions(&unserved.stderr, &["policy.yaml:9: ", "no ConfigMap in the version v2"]);
}
