use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use stile_tests::cluster::free_port;
use stile_tests::{Certificate, Workspace};

use crate::contender::Contender;
use crate::rules::{self, Rule};

fn id(rule: &Rule) -> String {
    rule.name.replace('-', "_")
}

/// With a webhook for each rule, as is usual, or for one of the groups that it was started with.
pub fn paths(rules: &[Rule], as_group: bool) -> Vec<String> {
    let ids = if as_group { vec![format!("group_{}", rules.len())] } else { rules.iter().map(id).collect() };
    ids.iter().map(|id| format!("/validate/{id}")).collect()
}

/// Serves each rule by itself, and each of `groups` as a policy group.
pub fn start(program: &Path, modules: &Path, groups: &[&[Rule]]) -> Result<Contender> {
    let (files, port, modules) = (Workspace::new(), free_port(), modules.canonicalize()?);
    let policies_for = |rules: &[Rule]| {
        Value::from_iter(rules.iter().map(|rule| {
            let (module, settings) = &rule.kubewarden;
            (id(rule), json!({"module": format!("file://{}/{module}.wasm", modules.display()), "settings": settings}))
        }))
    };
    let mut policies = policies_for(&rules::all());
    for rules in groups {
        let expression = rules.iter().map(|rule| format!("{}()", id(rule))).collect::<Vec<_>>().join(" && ");
        policies[format!("group_{}", rules.len())] =
            json!({"policies": policies_for(rules), "expression": expression, "message": "denied"});
    }
    files.write("policies.yml", policies.to_string());
    files.write("trust.json", trust_config().to_string());
    let mut command = Command::new(program.canonicalize()?);
    command.args(["--policies=policies.yml", "--cert-file=tls.crt", "--key-file=tls.key", "--addr=127.0.0.1"]);
    command.args(["--sigstore-trust-config=trust.json", "--ignore-kubernetes-connection-failure", "--log-level=warn"]);
    command.args([format!("--port={port}"), format!("--readiness-probe-port={}", free_port())]);
    command.env("KUBECONFIG", files.path("no-cluster")).env("XDG_CACHE_HOME", files.path("cache"));
    Ok(super::launch(command, files, port, Vec::new()))
}

/// With this it does not try to fetch the public one. Nothing is verified against it.
fn trust_config() -> Value {
    let certificate: String = Certificate::generate().pem.lines().filter(|line| !line.starts_with('-')).collect();
    let (any, always) = (json!({"rawBytes": certificate}), json!({"start": "2020-01-01T00:00:00Z"}));
    let authorities = json!([{"certChain": {"certificates": [any]}, "validFor": always}]);
    let logs = json!([{"logId": {"keyId": "AA=="}, "publicKey": {"rawBytes": "AA==", "validFor": always}}]);
    json!({"trustedRoot": {"certificateAuthorities": authorities, "tlogs": logs, "ctlogs": logs}})
}
