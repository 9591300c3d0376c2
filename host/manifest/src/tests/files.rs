use std::fs;
use std::os::unix::fs::symlink;

use crate::read;

#[test]
fn a_folder_is_walked_in_order_without_hidden_entries_or_loops() {
    let root = tempfile::tempdir().unwrap();
    let at = |name: &str| root.path().join(name);
    for name in ["z.json", "b/c.YML", "a.yaml", "README.md", ".git/x.yaml", "..data/mounted.yaml"] {
        fs::create_dir_all(at(name).parent().unwrap()).unwrap();
        fs::write(at(name), "{}").unwrap();
    }
    symlink("..data/mounted.yaml", at("mounted.yaml")).unwrap();
    symlink("..", at("b/up")).unwrap();
    symlink("nowhere", at("dangling")).unwrap();

    let sources: Vec<String> = read(root.path()).unwrap().into_iter().map(|manifest| manifest.source).collect();
    assert_eq!(sources, ["a.yaml", "b/c.YML", "mounted.yaml", "z.json"].map(|name| at(name).display().to_string()));
}

#[test]
fn a_missing_file_is_named_with_control_characters_escaped() {
    let message = read("no\x1bsuch.yaml".as_ref()).unwrap_err().to_string();
    assert!(message.starts_with("no\\u{1b}such.yaml: cannot be read: "), "{message}");
}
