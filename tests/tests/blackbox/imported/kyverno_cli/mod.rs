//! The `kyverno` CLI and Stile give the same verdicts and objects, from the same files.

mod objects;

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;
use stile_tests::kyverno::{self, Finding, Report, found_by_stile};
use stile_tests::objects::documents;
use stile_tests::{Output, Workspace};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/blackbox/imported/kyverno_cli");
const OBJECTS: usize = 64;

/// What each made of the same random objects.
struct Both {
    workspace: Workspace,
    kyverno: Report,
    stile: Output,
}

impl Both {
    fn run(seed: u64, policies: &str, exceptions: Option<&str>) -> Self {
        let workspace = Workspace::new();
        workspace.write("objects.yaml", documents(&objects::random(seed, OBJECTS)));
        let file = |name: &str| format!("{FIXTURES}/{name}");
        let kyverno =
            kyverno::apply(&[&file(policies), "-f", &file("values.yaml"), "-r", "objects.yaml", "-o", "mutated"])
                .args(exceptions.iter().flat_map(|name| ["-e".to_owned(), file(name)]))
                .current_dir(workspace.root())
                .run();
        let stile = workspace
            .stile(&["check", "--as-written", "-o", "json", "--context", &file("cluster.yaml"), "objects.yaml"])
            .args(exceptions.into_iter().chain([policies]).flat_map(|name| ["-c".to_owned(), file(name)]))
            .run();
        assert!(stile.code < 2, "{}", stile.stderr);
        let both = Self { workspace, kyverno: Report::read(&(kyverno.stdout + &kyverno.stderr)), stile };
        assert_eq!(both.kyverno.with(&["error"]), BTreeSet::new());
        assert_eq!(found_by_stile(&both.stile.stdout, "errors"), BTreeSet::new(), "{:.3000}", both.stile.stdout);
        both
    }

    fn assert_same_objects(&self) {
        let results = self.stile.results();
        assert_eq!(results.len(), OBJECTS);
        for result in results {
            let file = self.workspace.path(&format!("mutated/{}-mutated.yaml", result["name"].as_str().unwrap()));
            // It is written again after each policy.
            let theirs = read(&file).pop().unwrap();
            assert!(result["object"] == theirs, "Stile:   {}\nKyverno: {theirs}", result["object"]);
        }
    }
}

fn read(path: &Path) -> Vec<Value> {
    let documents = stile_manifest::read(path).unwrap();
    documents.iter().map(|one| serde_json::from_str(&one.doc.to_string()).unwrap()).collect()
}

/// A rule that never has some result would agree for nothing.
#[track_caller]
fn assert_every_rule_is_among(findings: &BTreeSet<Finding>, policies: &str) {
    for policy in read(&Path::new(FIXTURES).join(policies)) {
        let name = policy["metadata"]["name"].as_str().unwrap();
        let names = match policy["spec"]["rules"].as_array() {
            Some(rules) => rules.iter().map(|rule| format!("{name}.{}", rule["name"].as_str().unwrap())).collect(),
            None => vec![name.to_owned()],
        };
        names.iter().for_each(|name| assert!(findings.iter().any(|(_, rule)| rule == name), "{name} is missing"));
    }
}

#[test]
fn validating_rules_and_exceptions_give_the_same_verdicts() {
    let both = Both::run(1, "validate.yaml", Some("exceptions.yaml"));
    let (theirs, ours) = (both.kyverno.with(&["fail"]), found_by_stile(&both.stile.stdout, "violations"));
    let alone = [theirs.difference(&ours), ours.difference(&theirs)].map(Vec::from_iter);
    assert!(theirs == ours, "only Kyverno fails {:?}\nonly Stile fails {:?}", alone[0], alone[1]);
    assert_every_rule_is_among(&theirs, "validate.yaml");
    assert_every_rule_is_among(&both.kyverno.with(&["pass"]), "validate.yaml");
}

#[test]
fn mutating_rules_give_the_same_objects() {
    let both = Both::run(2, "mutate.yaml", None);
    both.assert_same_objects();
    assert_every_rule_is_among(&both.kyverno.with(&["pass"]), "mutate.yaml");
}

#[test]
fn mutating_policies_give_the_same_objects() {
    let both = Both::run(3, "mutating-policies.yaml", None);
    both.assert_same_objects();
    assert_every_rule_is_among(&both.kyverno.with(&["pass"]), "mutating-policies.yaml");
}
