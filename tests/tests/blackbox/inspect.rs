//! `stile inspect` and `stile list`.

use serde_json::json;
use stile_tests::{Workspace, hostile, stile};

#[test]
fn inspect_shows_settings_and_rules() {
    let output = stile(&["inspect", "builtin:allowed-images"]).run().expect_code(0).stdout;
    for expected in ["forbidLatest (boolean", "registry: ", "Signature:     none"] {
        assert!(output.contains(expected), "{expected}: {output}");
    }
}

#[test]
fn inspect_reads_a_file_and_gives_its_size_as_json() {
    let workspace = Workspace::new();
    workspace.write(hostile::FILE, hostile::MODULE);
    let facts = workspace.stile(&["inspect", "-o", "json", hostile::FILE]).run().expect_code(0).json();
    assert_eq!((&facts["name"], &facts["size"]), (&json!("hostile"), &json!(hostile::MODULE.len())));
    assert_eq!(facts["hooks"], json!(["mutate", "validate", "check"]));
}

#[test]
fn the_reference_is_current() {
    let generated = stile(&["list", "--output", "markdown"]).run().expect_code(0).stdout;
    let committed = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference.md")).unwrap();
    assert!(generated == committed, "run `stile list --output markdown > docs/reference.md`");
}
