//! One module for each language, shared by the tests, since an interpreter takes long to compile.

use std::fs;
use std::sync::LazyLock;

use serde_json::json;
use stile_tests::objects::{documents, policy};
use stile_tests::{Project, Server};

pub static RUST: LazyLock<Vec<u8>> = LazyLock::new(|| built_and_tested(&Project::new("rust", false)));

pub static PYTHON: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let add_hook =
        |source: String| source.replace("policy = Policy(", "import probe\npolicy = Policy(mutate=probe.mutate,");
    with_probe("python", "py", include_str!("probe.py"), add_hook)
});

pub static JS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let add_hook = |source: String| {
        source.replace("export default {", "import { mutate } from './probe.js';\nexport default { mutate,")
    };
    with_probe("js", "js", include_str!("probe.js"), add_hook)
});

/// The policy of `stile new`, plus a `mutate` hook that acts by the Pod's name. For `adds`, it is that of `--mutating`.
fn with_probe(language: &str, extension: &str, probe: &str, add_hook: fn(String) -> String) -> Vec<u8> {
    let (project, mutating) = (Project::new(language, false), Project::new(language, true));
    let source = format!("policy.{extension}");
    fs::copy(mutating.path(&source), project.path(&format!("adds.{extension}"))).unwrap();
    fs::write(project.path(&format!("probe.{extension}")), probe).unwrap();
    project.edit(&source, add_hook);
    built_and_tested(&project)
}

/// `stile test` also leaves the compiled module in the cache, for every server that follows.
pub fn built_and_tested(project: &Project) -> Vec<u8> {
    let module = project.build();
    project.stile(&["test"]).run().expect_code(0);
    module
}

pub fn serve(module: &[u8]) -> Server {
    let policy = policy("label", json!({"module": "./policy.wasm", "settings": {"label": "a.io/b"}}));
    Server::builder().config(&documents([&policy])).file("policy.wasm", module).start()
}
