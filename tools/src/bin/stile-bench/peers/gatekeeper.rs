use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, free_port};
use stile_tests::{Workspace, wait_for};

use crate::contender::Contender;
use crate::rules;

/// The library's templates, and then a Constraint for each rule. Where a template has CEL too, that runs unless `only_rego`.
pub fn resources(library: &Path, only_rego: bool) -> Result<Vec<Value>> {
    let (mut templates, mut constraints, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
    for rule in rules::all() {
        let (folder, parameters) = rule.gatekeeper;
        let manifests = stile_manifest::read(&library.join(folder).join("template.yaml"))?;
        let mut template = Value::deserialize(manifests.first().context("a template is empty")?.doc.root())?;
        if let Some(code) = template.pointer_mut("/spec/targets/0/code").and_then(Value::as_array_mut) {
            code.retain(|code| !only_rego || code["engine"] == "Rego");
        }
        constraints.push(json!({
            "apiVersion": "constraints.gatekeeper.sh/v1beta1",
            "kind": template["spec"]["crd"]["spec"]["names"]["kind"],
            "metadata": {"name": rule.name},
            "spec": {"match": {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}, "parameters": parameters},
        }));
        templates.extend(seen.insert(folder).then_some(template));
    }
    Ok([templates, constraints].concat())
}

/// With a control plane of its own, which is idle while Gatekeeper is asked directly.
pub fn start(program: &Path, manifest: &Path, resources: &[Value]) -> Result<(Contender, Cluster)> {
    let (cluster, files, port) = (Cluster::start(), Workspace::new(), free_port());
    cluster.define_all_in(manifest);
    cluster.add_namespace("gatekeeper-system", json!({}));
    let mut command = Command::new(program.canonicalize()?);
    command.args(["--operation=webhook", "--operation=generate", "--log-level=WARNING", "--debug-use-fake-pod"]);
    command.args(["--default-create-vap-for-templates=false", "--default-create-vap-binding-for-constraints=false"]);
    command.args(["--disable-cert-rotation", "--cert-dir=.", "--host=127.0.0.1", &format!("--port={port}")]);
    command.args([format!("--health-addr=127.0.0.1:{}", free_port()), format!("--prometheus-port={}", free_port())]);
    command
        .env("KUBECONFIG", cluster.kubeconfig())
        .env("POD_NAMESPACE", "gatekeeper-system")
        .env("POD_NAME", "gatekeeper");
    let contender = super::launch(command, files, port, vec!["/v1/admit".into()]);
    wait_for("Gatekeeper to define its Constraints' kinds", || {
        let applied = cluster.apply(resources);
        if applied.code == 0 { Ok(()) } else { Err(applied.stderr) }
    });
    Ok((contender, cluster))
}
