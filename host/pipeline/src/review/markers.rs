//! Markers: the labels and annotations by which a workload opts out of a policy, or into one.

use stile_api::Glob;
use stile_exemption::{GRANT_ANNOTATION, grant_in};
use stile_object::workload::Template;
use stile_object::{Lookup, Request, label};
use stile_values::Node;

use super::Review;
use crate::LoadedPolicy;
use crate::index::labels_of;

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

    /// Those of a workload's own labels that any `objectSelector` goes by.
    pub(crate) fn selecting_labels<'a>(&self, workload: Node<'a>) -> Vec<(&'a str, &'a str)> {
        labels_of(workload).filter(|(key, _)| self.pipeline.policies.object_selectors.mentions(key)).collect()
    }

    /// Points out what was put on a workload's own metadata, where its Pods never get it.
    pub(crate) fn note_misplaced(
        &mut self,
        request: &Request,
        workload: &mut Lookup<'_>,
        selecting_labels: &[(&str, &str)],
        template: &Template<'_>,
    ) {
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
        if selecting_labels.is_empty() {
            return;
        }
        let selectors = &self.pipeline.policies.object_selectors;
        let as_it_is = selectors.matching(labels_of(template.node));
        let if_moved = selectors.matching(labels_of(template.node).chain(selecting_labels.iter().copied()));
        for loaded in (&as_it_is ^ &if_moved).ones().map(|place| &self.pipeline.policies()[place]) {
            if !(loaded.admits() && loaded.covers("", "Pod") && loaded.reaches(request.scope())) {
                continue;
            }
            let selector = &loaded.spec.matching.object_selector;
            let mut keys =
                selector.match_labels.keys().chain(selector.match_expressions.iter().map(|entry| &entry.key));
            let misplaced =
                keys.find(|key| label(template.node, key).is_none() && workload.metadata("labels", key).is_some());
            if let Some(key) = misplaced {
                self.decision.notes.push(format!(
                    "the policy {} goes by the label {key}, which on the {kind}'s own metadata does not reach its Pods; \
                     put it in {place}.metadata.labels",
                    loaded.name
                ));
            }
        }
    }
}
