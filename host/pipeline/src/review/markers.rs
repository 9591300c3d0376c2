//! Markers: the labels and annotations by which a workload opts out of a policy, or into one.

use stile_api::Glob;
use stile_exemption::{GRANT_ANNOTATION, grant_in};
use stile_object::workload::Template;
use stile_object::{Lookup, Request, label};
use stile_values::Node;

use super::Review;
use crate::LoadedPolicy;

/// The keys that the cluster's `guarded-metadata` policies name, each with `labels` or `annotations`.
pub(crate) fn guarded_keys(policies: &[LoadedPolicy]) -> Vec<(&'static str, Glob)> {
    policies.iter().flat_map(LoadedPolicy::guarded_keys).collect()
}

impl LoadedPolicy {
    fn is_guard(&self) -> bool {
        self.team.is_none() && self.guards_metadata
    }

    /// Such a policy also sees Bindings, whatever its `match` says: the API server copies their metadata to the Pod.
    pub fn guards_pods(&self) -> bool {
        self.is_guard() && self.covers("", "Pod")
    }

    /// The keys that it names, each with `labels` or `annotations`, if it is a cluster's `guarded-metadata` policy.
    pub fn guarded_keys(&self) -> Vec<(&'static str, Glob)> {
        let mut keys = Vec::new();
        for part in ["labels", "annotations"].into_iter().filter(|_| self.is_guard()) {
            let listed = self.spec.settings.get(part).and_then(|listed| listed.as_array()).into_iter().flatten();
            keys.extend(listed.filter_map(|key| Some((part, Glob(key.as_str()?.to_owned())))));
        }
        keys
    }
}

impl Review<'_> {
    /// Whether `object`, of the request's kind, has a guarded key on itself or on a template. A guard takes a
    /// mutator's change for the requester's, so teams' mutators are kept away from these.
    pub(crate) fn is_marked(&self, request: &Request, object: Node<'_>) -> bool {
        let has = |holder: Node<'_>, part: &str, key: &Glob| {
            holder
                .get("metadata")
                .and_then(|metadata| metadata.get(part))
                .is_some_and(|map| map.entries().any(|(name, _)| key.matches(name)))
        };
        let templates = self.pipeline.workloads.templates(&request.head.group, &request.head.kind, object);
        let mut holders = templates.iter().map(|template| template.node).chain([object]);
        holders.any(|holder| self.pipeline.guarded_keys.iter().any(|(part, key)| has(holder, part, key)))
    }

    /// Points out what was put on a workload's own metadata, where its Pods never get it.
    pub(crate) fn note_misplaced(&mut self, request: &Request, workload: &mut Lookup<'_>, template: &Template<'_>) {
        let kind = &request.head.kind;
        let place = stile_values::pointer::field_path(&template.path);
        if workload.metadata("annotations", GRANT_ANNOTATION).and_then(Node::as_str).is_some()
            && grant_in(template.node).is_none()
        {
            self.decision.notes.push(format!(
                "the annotation {GRANT_ANNOTATION} on the {kind}'s own metadata does not reach its Pods; \
                 Stile writes grants into {place} itself"
            ));
        }
        for loaded in &self.pipeline.selecting_pods {
            let selector = &loaded.spec.matching.object_selector;
            let keys = selector.match_labels.keys().chain(selector.match_expressions.iter().map(|entry| &entry.key));
            let misplaced: Vec<(&str, &str)> = keys
                .filter(|key| label(template.node, key).is_none())
                .filter_map(|key| Some((&**key, workload.metadata("labels", key)?.as_str().unwrap_or_default())))
                .collect();
            let Some((key, _)) = misplaced.first().filter(|_| loaded.reaches(request.scope())) else { continue };
            let moved = |key: &str| misplaced.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
            let if_moved = selector.matches(|key| label(template.node, key).or_else(|| moved(key)));
            if if_moved != selector.matches(|key| label(template.node, key)) {
                self.decision.notes.push(format!(
                    "the policy {} goes by the label {key}, which on the {kind}'s own metadata does not reach its Pods; \
                     put it in {place}.metadata.labels",
                    loaded.name
                ));
            }
        }
    }
}
