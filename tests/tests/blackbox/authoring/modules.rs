//! One module for each language, shared by the tests, since an interpreter takes long to compile.

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};
use stile_tests::objects::{documents, merged, policy};
use stile_tests::{Project, Server, ServerBuilder};

/// The capabilities of the probes, as a list in either language.
const ASKED: &str = "['lookup:ConfigMap', 'imageSignatures', 'podPolicies', 'create:ConfigMap', 'write:*']";

pub static RUST: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let project = Project::new("rust", false);
    fs::write(project.path("src/fleet.rs"), include_str!("fleet.rs.txt")).unwrap();
    project.edit("src/lib.rs", |source| {
        source.replace("validate: validate", "validate: fleet::validate") + "mod fleet;\n"
    });
    built_and_tested(&project)
});

pub static PYTHON: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let add_hook = |source: String| {
        source.replace("validate=validate", "validate=probe.fleet_or(validate)").replace(
            "policy = Policy(",
            &format!(
                "import probe\npolicy = Policy(mutate=probe.mutate, check=probe.check, reconcile=probe.reconcile, \
                 hooks_in_use=probe.hooks_in_use, capabilities={ASKED},"
            ),
        )
    };
    with_probe("python", "py", include_str!("probe.py"), add_hook)
});

pub static JS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let add_hook = |source: String| {
        let fleet = "validate(settings, review) {\n    if (fleet(review)) return;";
        source.replace("validate(settings, review) {", fleet).replace(
            "export default {",
            &format!(
                "import {{ check, fleet, hooksInUse, mutate, reconcile }} from './probe.js';\n\
                 export default {{ check, hooksInUse, mutate, reconcile, capabilities: {ASKED},"
            ),
        )
    };
    with_probe("js", "js", include_str!("probe.js"), add_hook)
});

/// As `with_probe`, but the other two templates become packages, since all three use the same names.
pub static GO: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let project = Project::new("go", false);
    for (package, other) in [("adds", Project::new("go", true)), ("gates", Project::of_check("go"))] {
        other.edit("policy.go", |source| {
            source.replace("package main", &format!("package {package}")).replace("policy.Register(Policy)", "")
        });
        fs::create_dir(project.path(package)).unwrap();
        fs::copy(other.path("policy.go"), project.path(package).join("policy.go")).unwrap();
    }
    fs::write(project.path("probe.go"), include_str!("probe.go")).unwrap();
    project.edit("policy.go", |source| source.replace("Register(Policy)", "Register(withProbe(Policy))"));
    project.edit("policy.test.yaml", |suite| format!("capabilities: {}\n{suite}", allowed()));
    built_and_tested(&project)
});

/// The policy of `stile new`, plus hooks that act by the object's name. They fall back on those of `--mutating` and `--check`.
/// Its `validate` also has the rules of `updates::fleet`.
fn with_probe(language: &str, extension: &str, probe: &str, add_hook: fn(String) -> String) -> Vec<u8> {
    let (project, mutating) = (Project::new(language, false), Project::new(language, true));
    let source = format!("policy.{extension}");
    fs::copy(mutating.path(&source), project.path(&format!("adds.{extension}"))).unwrap();
    fs::copy(Project::of_check(language).path(&source), project.path(&format!("gates.{extension}"))).unwrap();
    fs::write(project.path(&format!("probe.{extension}")), probe).unwrap();
    project.edit(&source, add_hook);
    project.edit("policy.test.yaml", |suite| format!("capabilities: {}\n{suite}", allowed()));
    built_and_tested(&project)
}

/// `stile test` also leaves the compiled module in the cache, for every server that follows.
pub fn built_and_tested(project: &Project) -> Vec<u8> {
    let module = project.build();
    project.stile(&["test"]).run().expect_code(0);
    module
}

/// The `capabilities` of a policy that runs a probe.
pub fn allowed() -> Value {
    json!({"lookup": ["ConfigMap"], "imageSignatures": true})
}

pub fn server_for(module: &[u8]) -> ServerBuilder {
    server_allowing(module, json!({}))
}

/// `more` adds to the capabilities that every probe needs.
pub fn server_allowing(module: &[u8], more: Value) -> ServerBuilder {
    let capabilities = merged(allowed(), more);
    let spec = json!({"module": "./policy.wasm", "settings": {"label": "a.io/b"}, "capabilities": capabilities});
    Server::builder().config(&documents([&policy("label", spec)])).file("policy.wasm", module)
}

pub fn serve(module: &[u8]) -> Server {
    server_for(module).start()
}
