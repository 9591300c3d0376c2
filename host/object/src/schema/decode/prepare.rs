//! What the API server does to an object between the mutators and the validators.

use serde_json::json;
use stile_values::{Doc, Node};

use super::defaults::TEMPLATE_GENERATION;
use super::draft::{Draft, at, is_empty, text};
use super::pod;
use crate::kinds::split_api_version;
use crate::schema::table::TABLE;

/// It stands for the five random characters that follow a `generateName`.
const NAME_SUFFIX: &str = "xxxxx";
const MAX_NAME_PREFIX: usize = 58;

/// The built-in kinds that count their generations. Every custom kind does.
const COUNTED_KINDS: [&str; 26] = [
    "CronJob",
    "CustomResourceDefinition",
    "DaemonSet",
    "Deployment",
    "DeviceClass",
    "EndpointSlice",
    "FlowSchema",
    "Ingress",
    "IngressClass",
    "Job",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "MutatingWebhookConfiguration",
    "NetworkPolicy",
    "Pod",
    "PodDisruptionBudget",
    "PodTemplate",
    "PriorityClass",
    "PriorityLevelConfiguration",
    "ReplicaSet",
    "ReplicationController",
    "ResourceSlice",
    "StatefulSet",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
];

/// `new` without what its author has no say in; none if it has nothing of that.
pub(super) fn reset(new: Node<'_>, old: Option<Node<'_>>, has_status: bool) -> Option<Doc> {
    let mut draft = Draft::of(new);
    let Some(old) = old else {
        // Decoding would only put a built-in kind's empty status back.
        let is_blank =
            is_empty(draft.at("/status")) && TABLE.kind(text(new, "/apiVersion"), text(new, "/kind")).is_some();
        // A kubelet registers its Node with a status.
        if has_status && !is_blank && text(new, "/kind") != "Node" {
            draft.clear("/status");
        }
        if counts_generations(new) {
            draft.clear("/metadata/generation");
        }
        return draft.finish();
    };
    let kept = ["/metadata/uid", "/metadata/creationTimestamp"].into_iter().chain(has_status.then_some("/status"));
    for path in kept {
        match old.at(path) {
            Some(value) => draft.copy(path, value),
            None => draft.clear(path),
        }
    }
    if let Some(generation) = at(old, "/metadata/generation").as_i64() {
        let differs = at(complete(new).root(), "/spec") != at(old, "/spec");
        draft.set("/metadata/generation", generation.saturating_add(differs.into()));
    }
    draft.finish()
}

fn counts_generations(object: Node<'_>) -> bool {
    let (api_version, kind) = (text(object, "/apiVersion"), text(object, "/kind"));
    COUNTED_KINDS.contains(&kind) || (TABLE.kind(api_version, kind).is_none() && api_version.contains('.'))
}

/// A decoded object, with whatever it lacks of what it would be stored with.
pub(super) fn complete(object: Node<'_>) -> Doc {
    let mut draft = Draft::of(object);
    let mut name = draft.text("/metadata/name").to_owned();
    if name.is_empty() && draft.has("/metadata/generateName") {
        name = draft.text("/metadata/generateName").chars().take(MAX_NAME_PREFIX).chain(NAME_SUFFIX.chars()).collect();
        draft.set("/metadata/name", &*name);
    }
    if counts_generations(object) {
        draft.fill("/metadata/generation", 1);
    }
    match (split_api_version(draft.text("/apiVersion")).0, draft.text("/kind")) {
        ("", "Namespace") => {
            draft.set("/metadata/labels/kubernetes.io~1metadata.name", name);
            add_finalizer(&mut draft, "/spec/finalizers", "kubernetes");
        }
        ("", "PersistentVolumeClaim") => data_sources(&mut draft),
        ("", "Pod") => pod::complete(&mut draft),
        ("", "ServiceAccount") => secret_names(&mut draft),
        ("apps", "DaemonSet") if draft.text(TEMPLATE_GENERATION) == "0" => draft.set(TEMPLATE_GENERATION, "1"),
        ("batch", "Job") if draft.at("/spec/manualSelector").as_bool() != Some(true) => {
            draft.fill("/spec/template/metadata/labels/job-name", &*name);
            draft.fill("/spec/template/metadata/labels/batch.kubernetes.io~1job-name", name);
        }
        _ => {}
    }
    draft.finish().unwrap_or_else(|| object.to_doc())
}

fn add_finalizer(object: &mut Draft<'_>, list: &str, finalizer: &str) {
    if !object.at(list).items().any(|item| item.as_str() == Some(finalizer)) {
        object.set(&format!("{list}/-"), finalizer);
    }
}

/// Of the references to its Secrets, an account keeps only the names.
fn secret_names(account: &mut Draft<'_>) {
    for (index, secret) in account.at("/secrets").items().enumerate() {
        let name = secret.str_at("/name");
        account.set(&format!("/secrets/{index}"), name.map_or(json!({}), |name| json!({"name": name})));
    }
}

/// A new claim's status is emptied after its defaults were set.
pub(super) fn without_phase(claim: Doc) -> Doc {
    let mut draft = Draft::of(claim.root());
    draft.clear("/status/phase");
    draft.finish().unwrap_or(claim)
}

/// Each of a claim's two fields for its source stands in for the other.
fn data_sources(claim: &mut Draft<'_>) {
    claim.inherit("/spec/dataSourceRef", "/spec/dataSource");
    if !claim.has("/spec/dataSourceRef/namespace") {
        claim.inherit("/spec/dataSource", "/spec/dataSourceRef");
    }
}
