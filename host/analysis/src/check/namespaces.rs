//! Staging and production may each have their version of a Namespace, whose labels decide which policies apply.

use std::collections::HashMap;
use std::path::Path;

use stile_manifest::Manifest;
use stile_pipeline::FileContext;

use crate::inputs::home;

/// Splits `manifests` wherever an object needs another version of its Namespace than `context` has by then, and gives
/// that version with each part.
pub fn parts<'m>(
    manifests: &'m [Manifest],
    context: &FileContext,
    default: &'m str,
) -> Vec<(Option<&'m Manifest>, &'m [Manifest])> {
    let mut versions: HashMap<&str, Vec<&Manifest>> = HashMap::new();
    for manifest in manifests {
        let text = |path: &str| manifest.doc.root().str_at(path).unwrap_or_default();
        if (text("/apiVersion"), text("/kind")) == ("v1", "Namespace") {
            versions.entry(text("/metadata/name")).or_default().push(manifest);
        }
    }
    versions.retain(|_, all| all.iter().any(|version| version.doc.root() != all[0].doc.root()));

    let mut chosen: HashMap<(&str, &str), Option<&Manifest>> = HashMap::new();
    let mut current: HashMap<&str, &Manifest> = HashMap::new();
    let (mut parts, mut start, mut first) = (Vec::new(), 0, None);
    for (index, manifest) in manifests.iter().enumerate() {
        let name = context.namespace_of(manifest.doc.root(), default).unwrap_or_default();
        let Some(all) = versions.get(name) else { continue };
        let needed = *chosen.entry((name, home(manifest))).or_insert_with(|| nearest(all, home(manifest)));
        let Some(needed) = needed else { continue };
        if current.insert(name, needed).is_none_or(|before| !std::ptr::eq(before, needed)) {
            parts.push((first, &manifests[start..index]));
            (start, first) = (index, Some(needed));
        }
    }
    parts.push((first, &manifests[start..]));
    parts
}

/// The last of those from the same chart, kustomization or file, or else from the nearest folder.
fn nearest<'m>(versions: &[&'m Manifest], own: &str) -> Option<&'m Manifest> {
    fn names(path: &str) -> std::path::Iter<'_> {
        Path::new(path.trim_start_matches("./")).iter()
    }
    versions.iter().copied().max_by_key(|version| {
        let other = home(version);
        (other == own, names(other).zip(names(own)).take_while(|(one, other)| one == other).count())
    })
}
