//! Telling the policies in a `-c` folder from the suites, samples and other tools' files beside them.
//!
//! A policy that is passed over guards nothing, so whatever might be one is kept, to load or to be refused.

use std::path::Path;

use anyhow::Result;
use stile_api::{GROUP, ResourceKind};
use stile_manifest::Manifest;
use stile_object::Request;
use stile_object::kinds::split_api_version;
use stile_object::text::printable;
use stile_values::{Kind, Node};

use super::excluded::Excluded;
use super::other_tools::{names_no_kind, owner_of};

/// A group that ends nearly as one of these does is a policy's, misspelt.
const POLICY_GROUPS: [&str; 4] = [GROUP, "gatekeeper.sh", "kyverno.io", "kubewarden.io"];

const FOREIGN_KINDS: [&str; 16] = [
    "AdmissionPolicy",
    "Assign",
    "AssignImage",
    "AssignMetadata",
    "ClusterAdmissionPolicy",
    "ClusterPolicy",
    "ConstraintTemplate",
    "ModifySet",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingPolicy",
    "Policy",
    "PolicyException",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingPolicy",
];

/// Their tools allow comments in JSON, or tags of their own in YAML.
const LOOSE_FILES: [&str; 7] =
    ["compose", "devcontainer", "docker-compose", "jsconfig", "mkdocs", "renovate", "tsconfig"];

/// The documents of each file in `folder` that may hold a policy.
pub fn read(folder: &Path, excluded: &Excluded) -> Result<Vec<Manifest>> {
    let (mut kept, mut first_sample, mut samples) = (Vec::new(), None, 0);
    let excluded = excluded.only_below();
    for file in stile_manifest::files(folder) {
        let file = file?;
        if excluded.has(folder, &file) {
            continue;
        }
        let mut found = match stile_manifest::read(&file) {
            Err(_) if is_loose(&file) && names_no_kind(&file) => continue,
            read => read?,
        };
        found.retain(|manifest| owner_of(manifest).is_none());
        // What shares a file with a policy may be a part of it, cut off by a stray `---`.
        if found.iter().any(|manifest| may_be_policy(manifest.doc.root())) {
            kept.extend(found);
        } else if found.iter().any(|manifest| manifest.doc.root().get("kind").is_some()) {
            samples += 1;
            first_sample.get_or_insert(file);
        }
    }
    if let Some(first) = first_sample {
        let others = if samples > 1 { format!(" and {} more", samples - 1) } else { String::new() };
        tracing::warn!("skipped, as there is no policy in it: {}{others}", printable(&first.to_string_lossy()));
    }
    Ok(kept)
}

fn is_loose(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.split('.').next().is_some_and(|stem| LOOSE_FILES.contains(&stem))
}

/// Whether it is one of Stile's resources or another project's policy, even with a slip in its type.
pub fn may_be_policy(document: Node<'_>) -> bool {
    const SIGNS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "module"];
    match (document.kind(), document.str_at("/apiVersion"), document.str_at("/kind")) {
        (Kind::List, ..) => document.items().filter(|item| item.kind() == Kind::Map).any(may_be_policy),
        (Kind::Map, Some(api_version), Some(kind)) => {
            stile_import::is_foreign(document)
                || is_near_a_policy(api_version, kind)
                || document.at("/spec/module").is_some()
        }
        (Kind::Map, ..) if Request::is_request(document) => false,
        (Kind::Map, ..) => document.entries().any(|(key, _)| SIGNS.iter().any(|sign| key.eq_ignore_ascii_case(sign))),
        _ => true,
    }
}

fn is_near_a_policy(api_version: &str, kind: &str) -> bool {
    let is_near = |written: &str, known: &str| {
        written.len().abs_diff(known.len()) <= 2
            && strsim::osa_distance(&written.to_ascii_lowercase(), &known.to_ascii_lowercase()) <= 2
    };
    // Without its version, a group is taken for one.
    let group = Some(split_api_version(api_version).0).filter(|group| !group.is_empty()).unwrap_or(api_version);
    let domain = group.rmatch_indices('.').nth(1).map_or(group, |(dot, _)| &group[dot + 1..]);
    let mut kinds = ResourceKind::ALL.into_iter().map(ResourceKind::as_str).chain(FOREIGN_KINDS);
    POLICY_GROUPS
        .iter()
        .any(|known| is_near(domain, known) || group.contains(known) || group.starts_with("constraints."))
        || kinds.any(|known| is_near(kind, known))
}
