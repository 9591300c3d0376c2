//! docs/tutorial-go.md, as it is written.

use std::path::Path;
use std::{env, fs};

use serde_json::json;
use stile_tests::cluster::program;
use stile_tests::cosign::Cosign;
use stile_tests::objects::{create, merged, pod};
use stile_tests::registry::Registry;
use stile_tests::{Project, Run, Server, Workspace, assert_mentions};

const TUTORIAL: &str = include_str!("../../../../docs/tutorial-go.md");

fn blocks(language: &str) -> Vec<&'static str> {
    let fenced = TUTORIAL.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn the_go_tutorial_leads_to_a_signed_policy_that_is_served() {
    let (workspace, registry, cosign) = (Workspace::new(), Registry::start(), Cosign::generate());
    let with_registry = |text: &str| text.replace("registry.example.com", registry.address());
    let [publish, serve, ..] = blocks("sh")[..] else { panic!("the tutorial's commands are missing") };

    workspace.write("cosign.key", fs::read(cosign.public_key().with_extension("key")).unwrap());
    let cosign_folder = Path::new(program("cosign").get_program()).parent().unwrap().to_owned();
    let path = format!("{}:{}", cosign_folder.display(), env::var("PATH").unwrap());
    let script = format!("set -e\nPATH=$(dirname \"$0\"):$PATH\n{}", with_registry(publish));
    let shell = workspace.stile(&[]).in_shell(&script).current_dir(workspace.root()).env("PATH", path);
    // Should cosign look for the public trust root, it finds none in this folder.
    let shell = shell.env("TUF_MIRROR", format!("file://{}", workspace.root().display()));
    let shell = shell.env("TUF_ROOT", workspace.path("tuf")).env("COSIGN_PASSWORD", "");
    let output = registry.env().iter().fold(shell, |shell, (name, value)| shell.env(name, value)).run();
    assert_mentions(&output.expect_code(0).stdout, &["2 passed"]);

    // The harness picks the port.
    let flags = serve.strip_prefix("stile serve ").unwrap().split_whitespace().take_while(|flag| *flag != "--listen");
    let builder = Server::builder().args(flags).file("policies.yaml", with_registry(blocks("yaml")[0]));
    let builder = builder.file("cosign.pub", cosign.public_key_pem());
    let server = registry.env().iter().fold(builder, |builder, (name, value)| builder.env(name, value)).start();
    server.validate(&create(&pod("web"))).expect_denied(&["add the label team"]);
    server.validate(&create(&merged(pod("web"), json!({"metadata": {"labels": {"team": "shop"}}})))).expect_allowed();
}

#[test]
fn the_go_tutorials_code_compiles_and_passes_its_test() {
    let project = Project::new("go", false);
    fs::remove_file(project.path("policy.go")).unwrap();
    for (index, code) in blocks("go").into_iter().enumerate() {
        let suffix = if code.contains("\"testing\"") { "_test" } else { "" };
        fs::write(project.path(&format!("block{index}{suffix}.go")), code).unwrap();
    }
    let output = Run::new(program("go")).args(["test", "-v"]).current_dir(&project.path("")).run();
    assert_mentions(&output.expect_code(0).stdout, &["--- PASS: TestMemory"]);
}
