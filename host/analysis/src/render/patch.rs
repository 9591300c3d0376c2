//! Telling a patch that no kustomization lists, such as one that is commented out, from a manifest.

use std::path::Path;

use stile_manifest::Manifest;

/// Only what the API server would refuse to create counts, so that no object gets past the policies as a patch.
pub fn is_patch(manifest: &Manifest) -> bool {
    let root = manifest.doc.root();
    let lacks_image = |path: &str| {
        root.at(path).is_none_or(|containers| containers.items().any(|container| container.get("image").is_none()))
    };
    let is_called_so =
        Path::new(&manifest.source).iter().rev().take(2).any(|name| name.to_string_lossy().contains("patch"));
    match (root.str_at("/apiVersion"), root.str_at("/kind")) {
        (Some("apps/v1"), Some("Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")) => {
            root.at("/spec/selector").is_none() && (is_called_so || lacks_image("/spec/template/spec/containers"))
        }
        (Some("batch/v1"), Some("Job")) => lacks_image("/spec/template/spec/containers"),
        (Some("batch/v1"), Some("CronJob")) => lacks_image("/spec/jobTemplate/spec/template/spec/containers"),
        _ => false,
    }
}
