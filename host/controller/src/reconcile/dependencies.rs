//! What each trigger's last evaluation looked up, and which objects it named.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use stile_object::{Query, key_of};
use stile_pipeline::reconcile::ObjectId;
use stile_values::Node;

/// Some values for each trigger, and the triggers that have each value.
pub(super) struct ByTrigger<T> {
    values: HashMap<ObjectId, Vec<T>>,
    triggers: HashMap<T, BTreeSet<ObjectId>>,
}

impl<T> Default for ByTrigger<T> {
    fn default() -> Self {
        Self { values: HashMap::new(), triggers: HashMap::new() }
    }
}

impl<T: Clone + Eq + Hash> ByTrigger<T> {
    /// Gives the values that the trigger had.
    pub fn set(&mut self, trigger: &ObjectId, values: Vec<T>) -> Vec<T> {
        let old = self.values.remove(trigger).unwrap_or_default();
        for value in &old {
            if self.triggers.get_mut(value).is_some_and(|triggers| triggers.remove(trigger) && triggers.is_empty()) {
                self.triggers.remove(value);
            }
        }
        for value in &values {
            self.triggers.entry(value.clone()).or_default().insert(trigger.clone());
        }
        if !values.is_empty() {
            self.values.insert(trigger.clone(), values);
        }
        old
    }

    pub fn of(&self, trigger: &ObjectId) -> &[T] {
        self.values.get(trigger).map_or(&[], Vec::as_slice)
    }

    pub fn triggers(&self, value: &T) -> impl Iterator<Item = &ObjectId> + use<'_, T> {
        self.triggers.get(value).into_iter().flatten()
    }

    pub fn has(&self, trigger: &ObjectId, value: &T) -> bool {
        self.triggers.get(value).is_some_and(|triggers| triggers.contains(trigger))
    }
}

/// The group, kind, namespace and name that a query is narrowed to. An empty namespace or name stands for any.
fn scope_of(query: &Query) -> ObjectId {
    let (group, kind) = query.group_and_kind();
    let (namespace, name) = (query.namespace.clone().unwrap_or_default(), query.name.clone().unwrap_or_default());
    ObjectId { group: group.into(), kind: kind.into(), namespace, name }
}

#[derive(Default)]
pub(super) struct Lookups {
    queries: ByTrigger<Query>,
    by_scope: HashMap<ObjectId, Vec<Query>>,
}

impl Lookups {
    pub fn set(&mut self, trigger: &ObjectId, queries: Vec<Query>) {
        if self.queries.of(trigger) == queries {
            return;
        }
        for query in queries.iter().filter(|query| self.queries.triggers(query).next().is_none()) {
            self.by_scope.entry(scope_of(query)).or_default().push(query.clone());
        }
        for old in self.queries.set(trigger, queries) {
            let scope = scope_of(&old);
            if self.queries.triggers(&old).next().is_none()
                && let Some(queries) = self.by_scope.get_mut(&scope)
            {
                queries.retain(|query| *query != old);
                if queries.is_empty() {
                    self.by_scope.remove(&scope);
                }
            }
        }
    }

    /// Whether a trigger other than this one has looked the object up by its name.
    pub fn is_source_for_another(&self, id: &ObjectId, trigger: &ObjectId) -> bool {
        let queries = self.by_scope.get(id).into_iter().flatten();
        queries.flat_map(|query| self.queries.triggers(query)).any(|other| other != trigger)
    }

    /// The triggers with a lookup that finds the object.
    pub fn finding(&self, object: Node<'_>) -> Vec<ObjectId> {
        let (id, key) = (ObjectId::of(object), key_of(object));
        let mut triggers = Vec::new();
        for (namespace, name) in BTreeSet::from([(&*key.0, &*key.1), (&*key.0, ""), ("", &*key.1), ("", "")]) {
            let scope = ObjectId { namespace: namespace.into(), name: name.into(), ..id.clone() };
            for query in self.by_scope.get(&scope).into_iter().flatten().filter(|query| query.matches(&key, object)) {
                triggers.extend(self.queries.triggers(query).cloned());
            }
        }
        triggers
    }
}
