//! `stile inspect` and `stile list`.

use stile_tests::stile;

#[test]
fn inspect_shows_settings_and_rules() {
    let output = stile(&["inspect", "builtin:allowed-images"]).run().expect_code(0).stdout;
    for expected in ["forbidLatest (boolean", "registry: ", "not verified"] {
        assert!(output.contains(expected), "{expected}: {output}");
    }
}

#[test]
fn the_reference_is_current() {
    let generated = stile(&["list", "--output", "markdown"]).run().expect_code(0).stdout;
    let committed = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference.md")).unwrap();
    assert!(generated == committed, "run `stile list --output markdown > docs/reference.md`");
}
