use std::fs;
use std::process::Command;

use serde_json::json;
use stile_tests::objects::{builtin, privileged_pod};
use stile_tests::{Run, Workspace, assert_mentions};

#[test]
fn a_precompiled_program_compiles_only_what_it_does_not_carry() {
    let files = Workspace::new();
    let program = files.path("stile");
    let run = |args: &[&str]| {
        let run = Run::new(Command::new(&program)).args(args).current_dir(files.root());
        run.env("STILE_CACHE_DIR", files.path("cache")).run()
    };
    let compiled = || fs::read_dir(files.path("cache/compiled")).unwrap().count();
    let size = || fs::metadata(&program).unwrap().len();
    files.write("pod.yaml", privileged_pod("web").to_string());
    files.write("other.yaml", builtin("other", "allowed-images", json!({"allow": ["example.org"]})).to_string());

    files.stile(&["precompile", "--output", "stile", "pod-security"]).run().expect_code(0);
    let first_size = size();
    run(&["precompile", "--output", "stile", "pod-security"]).expect_code(0);
    assert_eq!(size(), first_size, "it kept what it carried before");

    assert_mentions(&run(&["check", "pod.yaml"]).expect_code(1).stdout, &["denied by baseline/privileged"]);
    assert_eq!(compiled(), 0);
    assert_mentions(&run(&["check", "-c", "other.yaml", "pod.yaml"]).expect_code(1).stdout, &["denied by other"]);
    assert_ne!(compiled(), 0);
}
