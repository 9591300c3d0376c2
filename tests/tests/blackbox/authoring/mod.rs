//! From `stile new` to a served policy.

mod capabilities;
mod checks;
mod languages;
mod modules;
mod tutorial;
mod updates;
mod values;
mod warm;
mod wasi;
mod writes;

use stile_tests::{Project, Workspace, assert_mentions};

#[test]
fn new_refuses_a_bad_name_and_a_folder_in_use() {
    let workspace = Workspace::new();
    for name in ["Big", "a/b", "1st", "end-", ""] {
        assert_mentions(&workspace.stile(&["new", name]).run().expect_code(2).stderr, &["cannot name a policy"]);
    }
    workspace.write("taken/notes.txt", "mine");
    assert_mentions(&workspace.stile(&["new", "taken"]).run().expect_code(2).stderr, &["not empty"]);
    assert_mentions(&workspace.stile(&["build", "taken"]).run().expect_code(2).stderr, &["stile new"]);
}

#[test]
fn build_removes_the_go_files_of_an_earlier_sdk() {
    let project = Project::new("go", false);
    let (stale, empty) = (project.path(".stile/sdk/go/earlier.go"), project.path("empty"));
    std::fs::write(&stale, "package policy\n\nfunc Register() {}\n").unwrap();
    project.stile(&["build"]).env("PATH", &empty).env("XDG_CACHE_HOME", &empty).run().expect_code(2);
    assert!(!stale.exists() && project.path(".stile/sdk/go/policy.go").exists());
}

#[test]
fn build_restores_the_sdk_and_names_a_missing_tool() {
    for (language, install) in [("python", "pip install componentize-py"), ("js", "npm install"), ("go", "Go 1.24")] {
        let project = Project::new(language, false);
        std::fs::remove_dir_all(project.path(".stile")).unwrap();
        let empty = project.path("empty");
        let output = project.stile(&["build"]).env("PATH", &empty).env("XDG_CACHE_HOME", &empty).run();
        assert_mentions(&output.expect_code(2).stderr, &["is not installed", install]);
        assert!(
            project.path(if language == "go" { ".stile/sdk/go/go.mod" } else { ".stile/sdk/wit/policy.wit" }).exists()
        );
    }
}
