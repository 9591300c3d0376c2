//! `stile test --update`.

use std::fs;

use stile_tests::{Workspace, assert_mentions};

const HEAD: &str = "# Gives each a team.
module: builtin:patch
match: {kinds: [ConfigMap]}
settings: {set: {metadata: {labels: {team: shop}}}}
cases:
  - name: café # first
    object: &input {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: n1}}
    expect:
      verdict: allowed
";

fn read(workspace: &Workspace, name: &str) -> String {
    fs::read_to_string(workspace.path(name)).unwrap()
}

#[test]
fn only_what_differs_is_rewritten_and_every_comment_stays() {
    let whole = "      object:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: a
          namespace: n1
          labels:
            team: shop
";
    for (before, after) in [
        ("      object: {}\n", whole.to_owned()),
        ("      object: *input # same\n", format!("      # same\n{whole}")),
        (
            "      object: {apiVersion: 'v1', kind: ConfigMap, data: {a: b}, metadata: {name: a, namespace: n1}} # all\n",
            "      object: {apiVersion: 'v1', kind: ConfigMap, metadata: {name: a, namespace: n1, labels: {team: shop}}} # all\n".into(),
        ),
        (
            "      object:
        data: # gone
          script: |
            # no comment
        apiVersion: v1

        # The kind.
        kind: \"Pod\"   # wrong
        metadata:
          name: a
          namespace: n1 # kept
          uid: '#1' # last
# The end.
",
            "      object:
        # gone
        apiVersion: v1

        # The kind.
        kind: ConfigMap   # wrong
        metadata:
          name: a
          namespace: n1 # kept
          labels:
            team: shop
          # last
# The end.
"
            .into(),
        ),
    ] {
        let workspace = Workspace::new();
        workspace.write("a.test.yaml", format!("{HEAD}{before}"));
        let output = workspace.stile(&["test", "--update", "a.test.yaml"]).run().expect_code(0);
        assert_mentions(&output.stdout, &["updated a.test.yaml\n1 passed"]);
        assert_eq!(read(&workspace, "a.test.yaml"), format!("{HEAD}{after}"));
    }
}

#[test]
fn a_file_keeps_its_format_and_its_encoding() {
    let json = |team: &str| {
        let metadata = format!(r#"{{"name": "a", "namespace": "n1", "labels": {{"team": "{team}"}}}}"#);
        format!(
            "\u{feff}{{\r\n  \"apiVersion\": \"v1\",\r\n  \"kind\": \"ConfigMap\",\r\n  \"metadata\": {metadata}\r\n}}\r\n"
        )
    };
    let encodings: [fn(String) -> Vec<u8>; 2] =
        [String::into_bytes, |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()];
    for encode in encodings {
        let workspace = Workspace::new();
        workspace.write("a.test.yaml", format!("{HEAD}      object: after.json\n"));
        let file = workspace.write("after.json", encode(json("old")));
        workspace.stile(&["test", "--update"]).run().expect_code(0);
        assert_eq!(fs::read(file).unwrap(), encode(json("shop")));
    }
}

#[test]
fn a_new_key_gets_a_line_of_its_own_that_ends_as_most_do() {
    let head = "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"ConfigMap\",\n  \"metadata\": {\n    \"name\": \"a\",\n    \"namespace\": \"n1\"";
    let workspace = Workspace::new();
    workspace.write("a.test.yaml", format!("{HEAD}      object: after.json\n"));
    workspace.write("after.json", format!("{head}\n  }}\n}}\r\n"));
    workspace.stile(&["test", "--update"]).run().expect_code(0);
    assert_eq!(read(&workspace, "after.json"), format!("{head},\n    \"labels\": {{\"team\": \"shop\"}}\n  }}\n}}\n"));
}

#[test]
fn an_expected_write_is_rewritten() {
    let suite = |level: &str| {
        format!(
            "module: builtin:generate
capabilities: {{write: [ConfigMap]}}
settings: {{objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: log}}, data: {{level: info}}}}]}}
cases:
  - name: a
    object: {{apiVersion: v1, kind: Namespace, metadata: {{name: shop}}}}
    expect:
      verdict: allowed
      writes:
        - action: apply
          object: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: log, namespace: shop}}, data: {{level: {level}}}}}
"
        )
    };
    let workspace = Workspace::new();
    workspace.write("a.test.yaml", suite("debug"));
    workspace.stile(&["test", "--update"]).run().expect_code(0);
    assert_eq!(read(&workspace, "a.test.yaml"), suite("info"));
}

#[test]
fn nothing_is_written_that_would_change_what_a_suite_proves() {
    let input = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: n1}}";
    let expects = |object: &str| format!("{HEAD}      object: {object}\n");
    let second =
        |object: &str, rest: &str| format!("  - {{name: b, object: {object}, expect: {{verdict: allowed{rest}}}}}\n");
    for (suite, code, message) in [
        (expects("{}").replace("allowed", "denied"), 1, "expected denied"),
        (expects("a.yaml") + &second("a.yaml", ""), 2, "also an input"),
        (expects("a.yaml") + &second(&input.replace("n1", "n2"), ", object: a.yaml"), 2, "different objects"),
        (expects(&format!("&shared {input}")) + &second("*shared", ""), 2, "anchor"),
        (expects("{}").replace("ConfigMap", "Secret").replace("n1}}", "n1}, data: {a: Yg==}}"), 2, "never written"),
    ] {
        let workspace = Workspace::new();
        workspace.write("a.test.yaml", &suite);
        workspace.write("a.yaml", input);
        let output = workspace.stile(&["test", "--update"]).run().expect_code(code);
        assert_mentions(&(output.stdout + &output.stderr), &[message]);
        assert_eq!([read(&workspace, "a.test.yaml"), read(&workspace, "a.yaml")], [suite, input.to_owned()]);
    }
}
