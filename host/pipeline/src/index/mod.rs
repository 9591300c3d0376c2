//! Finding the few policies that a request may concern, however many there are.

mod selectors;

use std::collections::{HashMap, HashSet};
use std::sync::{PoisonError, RwLock};

use fixedbitset::FixedBitSet;
use stile_api::Hook;
use stile_object::{NAME_LABEL, Request};
use stile_values::Node;

use selectors::SelectorIndex;
pub(crate) use selectors::labels_of;

use crate::{Context, LoadedPolicy};

/// Requests choose the keys, so the cache starts again at this size.
const MAX_CACHED_SELECTIONS: usize = 4096;
const MAX_CACHED_KEY_BYTES: usize = 512;

/// The policies in order. A set of them has a bit for each one's place.
pub(crate) struct Index {
    policies: Vec<LoadedPolicy>,
    /// By hook, operation, kind and namespace.
    selections: RwLock<HashMap<String, FixedBitSet>>,
    pub object_selectors: SelectorIndex,
    namespace_selectors: SelectorIndex,
    with_resource_rules: Vec<usize>,
}

impl Index {
    pub fn new(mut policies: Vec<LoadedPolicy>) -> Self {
        // Teams' mutators come first, so that none can undo what the cluster's do.
        let rank = |loaded: &LoadedPolicy| (loaded.team.is_none(), !loaded.spec.mutates_once(), loaded.spec.order);
        policies.sort_by(|a, b| (rank(a), &a.name).cmp(&(rank(b), &b.name)));
        let matchings = || policies.iter().map(|loaded| &loaded.spec.matching);
        let mut seen = HashSet::new();
        let with_resource_rules = matchings().enumerate().filter(|(_, matching)| {
            let rules = matching.resource_rules.iter();
            let rules: Vec<_> = rules.map(|rule| [&rule.api_groups, &rule.api_versions, &rule.resources]).collect();
            !rules.is_empty() && seen.insert(rules)
        });
        Self {
            with_resource_rules: with_resource_rules.map(|(place, _)| place).collect(),
            object_selectors: SelectorIndex::new(matchings().map(|matching| &matching.object_selector)),
            namespace_selectors: SelectorIndex::new(matchings().map(|matching| &matching.namespace_selector)),
            selections: RwLock::default(),
            policies,
        }
    }

    /// One policy for each distinct `match.resourceRules`.
    pub fn with_resource_rules(&self) -> impl Iterator<Item = &LoadedPolicy> {
        self.with_resource_rules.iter().map(|&index| &self.policies[index])
    }

    pub fn all(&self) -> &[LoadedPolicy] {
        &self.policies
    }

    /// The policies that match the request. If its Namespace is not known, no `namespaceSelector` leaves any out.
    pub fn select(&self, hook: Hook, request: &Request, context: &dyn Context) -> FixedBitSet {
        let mut selected = self.select_without_labels(hook, request, context);
        let objects = || request.object.iter().chain(&request.old_object).map(|object| object.root());
        if !self.object_selectors.is_empty() {
            keep_any(&mut selected, objects().map(|object| self.object_selectors.matching(labels_of(object))));
        }
        if let Some(name) = request.scope().filter(|_| !self.namespace_selectors.is_empty()) {
            let matching = |namespace: Node<'_>| {
                self.namespace_selectors.matching([(NAME_LABEL, name)].into_iter().chain(labels_of(namespace)))
            };
            if request.head.is("", "Namespace") {
                keep_any(&mut selected, objects().map(matching));
            } else if let Some(namespace) = context.namespace(name) {
                selected.intersect_with(&matching(namespace.root()));
            }
        }
        selected
    }

    /// The policies that match the request, their label selectors aside.
    pub fn select_without_labels(&self, hook: Hook, request: &Request, context: &dyn Context) -> FixedBitSet {
        let head = &request.head;
        // The group and the resource of the object whose subresource the request is for.
        let parent = ["/resource/group", "/resource/resource"]
            .map(|path| if head.subresource.is_empty() { None } else { head.field(path)?.as_str() });
        let parent_kind =
            parent[0].zip(parent[1]).and_then(|(group, resource)| context.kind_of(group, resource)).unwrap_or_default();
        let parts = [
            &*parent_kind,
            hook.as_str(),
            head.operation.as_str(),
            &head.group,
            &head.kind,
            &head.subresource,
            parent[0].unwrap_or_default(),
            parent[1].unwrap_or_default(),
            request.scope().unwrap_or_default(),
        ];
        let key = parts.join("\0");
        if let Some(known) = self.selections.read().unwrap_or_else(PoisonError::into_inner).get(&key) {
            return known.clone();
        }
        let mut selected = FixedBitSet::with_capacity(self.policies.len());
        selected.extend((0..self.policies.len()).filter(|&at| self.policies[at].wants(hook, request, &parent_kind)));
        if key.len() <= MAX_CACHED_KEY_BYTES && !parts.iter().any(|part| part.contains('\0')) {
            let mut selections = self.selections.write().unwrap_or_else(PoisonError::into_inner);
            if selections.len() >= MAX_CACHED_SELECTIONS {
                selections.clear();
            }
            selections.insert(key, selected.clone());
        }
        selected
    }
}

/// Keeps the policies that match the new object or the old one.
fn keep_any(selected: &mut FixedBitSet, matching: impl Iterator<Item = FixedBitSet>) {
    let either = matching.reduce(|mut one, other| {
        one.union_with(&other);
        one
    });
    if let Some(either) = either {
        selected.intersect_with(&either);
    }
}
