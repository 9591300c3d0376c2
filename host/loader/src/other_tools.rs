//! The files that other tools keep beside manifests and policies. They are known by what they hold, so that no
//! choice of name takes an object past the policies.

use std::path::Path;

use stile_manifest::Manifest;
use stile_object::kinds::split_api_version;
use stile_values::Kind;

/// The API group of the files that only Stile's commands read.
pub const CLI_GROUP: &str = "cli.stile.dev";

/// API groups that no cluster serves.
const GROUPS: &[(&str, &str)] = &[
    ("apiserver.config.k8s.io", "the API server"),
    ("audit.k8s.io", "the API server"),
    ("backstage.io", "Backstage"),
    ("chainsaw.kyverno.io", "Chainsaw"),
    ("cli.kyverno.io", "Kyverno's CLI"),
    (CLI_GROUP, "stile check"),
    ("ctlptl.dev", "ctlptl"),
    ("eksctl.io", "eksctl"),
    ("k3d.io", "k3d"),
    ("kind.x-k8s.io", "kind"),
    ("kubeadm.k8s.io", "kubeadm"),
    ("kubelet.config.k8s.io", "the kubelet"),
    ("kubeproxy.config.k8s.io", "kube-proxy"),
    ("kubescheduler.config.k8s.io", "the scheduler"),
    ("kustomize.config.k8s.io", "Kustomize"),
    ("kuttl.dev", "KUTTL"),
    ("scaffolder.backstage.io", "Backstage"),
    ("skaffold", "Skaffold"),
    ("test.gatekeeper.sh", "gator"),
];

/// The tool that a document is for, if it is known never to go to a cluster.
pub fn owner_of(manifest: &Manifest) -> Option<&'static str> {
    let root = manifest.doc.root();
    let api_version = root.str_at("/apiVersion").unwrap_or_default();
    let (group, _) = split_api_version(api_version);
    if let Some((_, tool)) = GROUPS.iter().find(|(known, _)| *known == group) {
        return Some(tool);
    }
    let has = |key: &str| root.get(key).is_some();
    let is_called =
        |name: &str| Path::new(&manifest.source).file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(name));
    match (api_version, root.str_at("/kind")) {
        ("builtin", Some(_)) | ("", Some("Kustomization" | "Component")) if !has("spec") => Some("Kustomize"),
        ("v1", Some("Config")) => Some("kubectl"),
        _ if has("kind") || has("spec") => None,
        ("", _) if is_called("kustomization") => Some("Kustomize"),
        _ if has("metadata") => None,
        ("v1" | "v2", _) if (has("name") && has("version")) || has("entries") => Some("Helm"),
        ("", _) if has("cases") => Some("stile test"),
        _ if root.get("apiVersion").is_some_and(|version| version.kind() == Kind::Number) => Some("Grafana"),
        _ => None,
    }
}

/// Whether a file that does not parse, such as JSON with comments, shows no sign of being meant as an object.
pub fn names_no_kind(file: &Path) -> bool {
    stile_manifest::read_text(file).is_ok_and(|text| {
        // UTF-16 without its mark is read with a NUL beside each letter.
        let text = text.replace(['\0', '"', '\'', ' '], "").to_ascii_lowercase();
        !["apiversion", "kind:", "metadata:", "spec:"].iter().any(|sign| text.contains(sign))
    })
}
