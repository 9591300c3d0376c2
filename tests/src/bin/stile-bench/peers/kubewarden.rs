use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use stile_tests::cluster::free_port;
use stile_tests::{Certificate, Workspace};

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
    files.write("trust.json", trust_config().to_string());
    let mut command = Command::new(program.canonicalize()?);
    command.args(["--policies=policies.yml", "--cert-file=tls.crt", "--key-file=tls.key", "--addr=127.0.0.1"]);
    command.args(["--sigstore-trust-config=trust.json", "--ignore-kubernetes-connection-failure", "--log-level=warn"]);
    command.args([format!("--port={port}"), format!("--readiness-probe-port={}", free_port())]);
    command.env("KUBECONFIG", files.path("no-cluster")).env("XDG_CACHE_HOME", files.path("cache"));
    Ok(super::launch(command, files, port, paths))
}

/// With this it does not try to fetch the public one. Nothing is verified against it.
fn trust_config() -> Value {
    let certificate: String = Certificate::generate().pem.lines().filter(|line| !line.starts_with('-')).collect();
    let (any, always) = (json!({"rawBytes": certificate}), json!({"start": "2020-01-01T00:00:00Z"}));
    let authorities = json!([{"certChain": {"certificates": [any]}, "validFor": always}]);
    let logs = json!([{"logId": {"keyId": "AA=="}, "publicKey": {"rawBytes": "AA==", "validFor": always}}]);
    json!({"trustedRoot": {"certificateAuthorities": authorities, "tlogs": logs, "ctlogs": logs}})
}
