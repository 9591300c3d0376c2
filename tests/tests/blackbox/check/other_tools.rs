use serde_json::json;
use stile_tests::objects::{label_policy, pod, privileged_pod};
use stile_tests::{Workspace, assert_mentions};

use super::column;

const TOOL_FILES: [(&str, &str); 7] = [
    ("skaffold.yaml", "apiVersion: skaffold/v4beta6\nkind: Config\n"),
    ("cluster.yaml", "apiVersion: kind.x-k8s.io/v1alpha4\nkind: Cluster\n"),
    ("catalog-info.yaml", "apiVersion: backstage.io/v1alpha1\nkind: Component\nspec: {}\n"),
    ("datasources.yaml", "apiVersion: 1\ndatasources: []\n"),
    ("owner.test.yaml", "module: builtin:cel\ncases: []\n"),
    ("package.json", r#"{"name": "shop"}"#),
    ("tsconfig.json", "/* Ours. */\n{\"compilerOptions\": {\n// Why.\n\"strict\": true}}"),
];

fn repository() -> Workspace {
    let workspace = Workspace::new();
    for (name, content) in TOOL_FILES {
        workspace.write(&format!("app/{name}"), content);
        workspace.write(&format!("policies/{name}"), content);
    }
    workspace.write("policies/owner.yaml", label_policy("owner", "app", json!({"kinds": ["*"]})).to_string());
    workspace.write("policies/samples/pod.yaml", pod("sample").to_string());
    workspace.write("app/web.yaml", pod("web").to_string());
    workspace
}

#[test]
fn other_tools_files_are_passed_over_in_both_folders() {
    let workspace = repository();
    let output = workspace.stile(&["check", "-c", "policies", "-o", "json", "app"]).run().expect_code(0);
    assert_eq!(column(&output.results(), "name"), json!(["web"]));
    assert_mentions(
        &output.stderr,
        &["app/skaffold.yaml:1: skipped", "app/tsconfig.json", "policies/samples/pod.yaml"],
    );
}

#[test]
fn the_name_of_a_file_hides_no_object() {
    let workspace = repository();
    workspace.write("app/skaffold.yaml", privileged_pod("hidden").to_string());
    workspace.stile(&["check", "app"]).run().expect_code(1);
    workspace.write("app/tsconfig.json", format!("{}, oops", pod("cut")));
    workspace.stile(&["check", "app"]).run().expect_code(2);
}

#[test]
fn a_broken_policy_is_never_passed_over() {
    let workspace = repository();
    for broken in [
        "apiVersion: stile.io/v1\nkind: ClusterWasmPolicy\n",
        "apiVersion: v1\nkind: ClusterWasmPolcy\n",
        "apiVersion: stile.dev/v1\nkind: Rule\n",
        "apiVersion: kyvrno.io/v1\nkind: CleanupPolicy\n",
        "apiVersion: constraints.gatekeper.sh/v1beta1\nkind: K8sRequiredLabels\n",
        "spec: {module: 'builtin:cel'}\n",
        "module: builtin:cel\n",
        "- {apiVersion: stile.dev/v1, kind: ClusterWasmPolicy}\n",
        "apiVer",
        "not: [yaml",
    ] {
        workspace.write("policies/broken.yaml", broken);
        let output = workspace.stile(&["check", "-c", "policies", "app"]).run().expect_code(2);
        assert_mentions(&output.stderr, &["error: policies/broken.yaml:"]);
    }
}

#[test]
fn exclude_leaves_out_names_and_paths() {
    let workspace = repository();
    workspace.write("app/old/deep/root.yaml", privileged_pod("root").to_string());
    let run = |glob: &str, input: &str| workspace.stile(&["check", "--exclude", glob, input, "app/web.yaml"]).run();
    for glob in ["old", "old/", "./app/old", "app/*/deep", "**/deep/*.yaml", "root.*", "old/**"] {
        run(glob, "./app").expect_code(0);
    }
    run("old", "app/old/deep/root.yaml").expect_code(0);
    run("app/*/root.yaml", "app").expect_code(1);
    assert_mentions(&run("[", "app").expect_code(2).stderr, &["--exclude \"[\""]);

    workspace.write("policies/drafts/next.yaml", "spec: [");
    let args = ["check", "-c", "policies", "-o", "json", "--exclude", "drafts", "--exclude", "policies", "."];
    assert_eq!(column(&workspace.stile(&args).run().expect_code(0).results(), "name"), json!(["root", "web"]));
}
