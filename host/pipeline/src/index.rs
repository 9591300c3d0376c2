//! Finding the few policies that a request may concern, however many there are.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};

use stile_api::Hook;
use stile_object::Request;
use stile_values::Node;

use crate::{Context, LoadedPolicy};

/// Requests choose the keys, so the cache starts again at this size.
const MAX_CACHED_SELECTIONS: usize = 4096;
const MAX_CACHED_KEY_BYTES: usize = 512;

/// The policies in order, with a cache that makes those that do not match cost nothing.
pub(crate) struct Index {
    policies: Vec<LoadedPolicy>,
    selections: RwLock<HashMap<String, Arc<[usize]>>>,
    /// The validators that want a label, by its key and then its value. They are in no cached selection.
    by_label: HashMap<String, HashMap<String, Vec<usize>>>,
    with_resource_rules: Vec<usize>,
}

fn wanted_label(loaded: &LoadedPolicy) -> Option<(&String, &String)> {
    loaded.spec.matching.object_selector.match_labels.first_key_value()
}

impl Index {
    pub fn new(mut policies: Vec<LoadedPolicy>) -> Self {
        // Teams' mutators come first, so that none can undo what the cluster's do.
        let rank = |loaded: &LoadedPolicy| (loaded.team.is_none(), !loaded.spec.mutates_once(), loaded.spec.order);
        policies.sort_by(|a, b| (rank(a), &a.name).cmp(&(rank(b), &b.name)));
        let mut by_label = HashMap::<_, HashMap<_, Vec<usize>>>::new();
        for (index, (key, value)) in
            policies.iter().enumerate().filter_map(|(index, loaded)| Some((index, wanted_label(loaded)?)))
        {
            by_label.entry(key.clone()).or_default().entry(value.clone()).or_default().push(index);
        }
        let with_resource_rules =
            (0..policies.len()).filter(|&index| !policies[index].spec.matching.resource_rules.is_empty()).collect();
        Self { policies, selections: RwLock::default(), by_label, with_resource_rules }
    }

    pub fn with_resource_rules(&self) -> impl Iterator<Item = &LoadedPolicy> {
        self.with_resource_rules.iter().map(|&index| &self.policies[index])
    }

    pub fn all(&self) -> &[LoadedPolicy] {
        &self.policies
    }

    /// The places of the policies that match the request, in order. Their selectors may yet leave it out.
    pub fn select(&self, hook: Hook, request: &Request, context: &dyn Context) -> Arc<[usize]> {
        let head = &request.head;
        let resource = |path: &str| head.field(path).filter(|_| !head.subresource.is_empty()).and_then(Node::as_str);
        let parent = ["/resource/group", "/resource/resource"].map(resource);
        let parent_kind =
            parent[0].zip(parent[1]).and_then(|(group, resource)| context.kind_of(group, resource)).unwrap_or_default();
        let usual = self.cached(hook, request, &parent_kind, parent);
        // A mutator may match by a label that an earlier one adds.
        if hook != Hook::Validate || self.by_label.is_empty() {
            return usual;
        }
        let objects = request.object.iter().chain(&request.old_object);
        let labels = objects.filter_map(|object| object.root().at("/metadata/labels")).flat_map(Node::entries);
        let labelled =
            labels.filter_map(|(key, value)| self.by_label.get(key)?.get(value.as_str().unwrap_or_default()));
        let labelled = labelled.flatten().filter(|&&index| self.policies[index].wants(hook, request, &parent_kind));
        let mut all: Vec<usize> = usual.iter().chain(labelled).copied().collect();
        all.sort_unstable();
        all.dedup();
        all.into()
    }

    /// `parent` is the group and the resource of the object whose subresource the request is for.
    fn cached(&self, hook: Hook, request: &Request, parent_kind: &str, parent: [Option<&str>; 2]) -> Arc<[usize]> {
        let head = &request.head;
        let parts = [
            parent_kind,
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
            return Arc::clone(known);
        }
        let is_usual = |loaded: &LoadedPolicy| {
            (hook != Hook::Validate || wanted_label(loaded).is_none()) && loaded.wants(hook, request, parent_kind)
        };
        let selected: Arc<[usize]> =
            (0..self.policies.len()).filter(|&index| is_usual(&self.policies[index])).collect();
        if key.len() <= MAX_CACHED_KEY_BYTES && !parts.iter().any(|part| part.contains('\0')) {
            let mut selections = self.selections.write().unwrap_or_else(PoisonError::into_inner);
            if selections.len() >= MAX_CACHED_SELECTIONS {
                selections.clear();
            }
            selections.insert(key, Arc::clone(&selected));
        }
        selected
    }
}
