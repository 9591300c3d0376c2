//! `stile check` on public test data.

use std::path::{Path, PathBuf};

use serde_json::json;
use stile_tests::objects::{builtin, documents};
use stile_tests::{Workspace, assert_mentions, corpus, files_under, stile};

fn folders(parent: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    parent.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir())
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

#[test]
#[ignore = "needs the corpus"]
fn pod_security_gives_upstreams_verdict() {
    let workspace = Workspace::new();
    let mut judged = 0;
    for folder in folders(&corpus().join("pod-security")).flat_map(|level| folders(&level)) {
        let settings = json!({"level": name(folder.parent().unwrap()), "version": name(&folder)});
        workspace.write("policy.yaml", documents([&builtin("upstream", "pod-security", settings)]));
        for result in
            workspace.stile(&["check", "-c", "policy.yaml", "-o", "json"]).arg(&folder).run().expect_code(1).results()
        {
            let source = Path::new(result["source"].as_str().unwrap());
            assert_eq!(result["errors"], json!([]), "{result}");
            assert_eq!(result["allowed"], name(source.parent().unwrap()) == "pass", "{result}");
            judged += 1;
        }
    }
    assert_eq!(judged, 270);
}

#[test]
#[ignore = "needs the corpus"]
fn each_review_gets_a_verdict_or_an_error_that_names_its_defect() {
    let folder = corpus().join("reviews");
    let index = stile_manifest::read(&folder.join("index.yaml")).unwrap().remove(0).doc;
    assert_eq!((index.root().items().count(), files_under(&folder, &["json"]).len()), (60, 60));
    for entry in index.root().items() {
        let file = entry.str_at("/file").unwrap();
        let output = stile(&["check", "-o", "json", file]).current_dir(&folder).run();
        if output.code == 2 {
            let defects = entry.get("defects").unwrap().to_json();
            let field = ["missing operation", "kind is"].into_iter().find(|defect| defects.contains(defect));
            let field = field.unwrap_or_else(|| panic!("{file} is sound enough for a verdict: {}", output.stderr));
            assert_mentions(&output.stderr, &[file, field.trim_start_matches("missing ")]);
        } else {
            let results = output.results();
            assert_eq!((results.len(), &results[0]["errors"]), (1, &json!([])), "{file}");
            assert_eq!(results[0]["allowed"], output.code == 0, "{file}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn real_manifests_survive_being_printed_as_yaml() {
    let workspace = Workspace::new();
    workspace.write("none.yaml", documents([&builtin("any", "allowed-images", json!({}))]));
    let folder = corpus().join("manifests");
    let output = workspace.stile(&["check", "-c", "none.yaml", "-o", "yaml"]).arg(&folder).run().expect_code(0);

    let (given, printed) =
        (stile_manifest::read(&folder).unwrap(), stile_manifest::parse("-", output.stdout.as_bytes()).unwrap());
    assert!(given.len() > 200 && given.len() == printed.len());
    for (given, printed) in given.iter().zip(&printed) {
        assert!(given.doc == printed.doc, "{}:{}", given.source, given.line);
    }
}
