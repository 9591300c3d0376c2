use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use stile_tests::Workspace;
use stile_tests::cluster::free_port;

use crate::contender::Contender;
use crate::rules::{self, Rule};

/// Each policy is a webhook of its own, as is usual, or else all are one policy group.
pub fn start(program: &Path, modules: &Path, as_group: bool) -> Result<Contender> {
    let (rules, files, port, modules) = (rules::all(), Workspace::new(), free_port(), modules.canonicalize()?);
    let id = |rule: &Rule| rule.name.replace('-', "_");
    let mut policies = Value::from_iter(rules.iter().map(|rule| {
        let (module, settings) = &rule.kubewarden;
        (id(rule), json!({"module": format!("file://{}/{module}.wasm", modules.display()), "settings": settings}))
    }));
    let mut paths: Vec<String> = rules.iter().map(|rule| format!("/validate/{}", id(rule))).collect();
    if as_group {
        let expression = rules.iter().map(|rule| format!("{}()", id(rule))).collect::<Vec<_>>().join(" && ");
        policies = json!({"all": {"policies": policies, "expression": expression, "message": "denied"}});
        paths = vec!["/validate/all".into()];
    }
    files.write("policies.yml", policies.to_string());
    // With this it does not try to fetch the public one.
    files.write("trust.json", r#"{"trustedRoot": {}}"#);
    let mut command = Command::new(program.canonicalize()?);
    command.args(["--policies=policies.yml", "--cert-file=tls.crt", "--key-file=tls.key", "--addr=127.0.0.1"]);
    command.args(["--sigstore-trust-config=trust.json", "--ignore-kubernetes-connection-failure", "--log-level=warn"]);
    command.args([format!("--port={port}"), format!("--readiness-probe-port={}", free_port())]);
    command.env("KUBECONFIG", files.path("no-cluster")).env("XDG_CACHE_HOME", files.path("cache"));
    Ok(super::launch(command, files, port, paths))
}
