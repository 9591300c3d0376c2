//! The objects that policies may look up, with indices so that a query costs what it finds.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use stile_values::usage::Measure;
use stile_values::{Doc, Node, Quantity};

use crate::query::{Key, Objects, Query, in_namespace, strings};
use crate::sums::RunningSum;

/// Policies choose the paths, so past this many for one kind a query scans.
const MAX_INDICES: usize = 8;
/// Likewise for what they sum.
const MAX_SUMS: usize = 64;

/// For each string at some path, the objects that have it.
type Index = HashMap<String, BTreeSet<Key>>;

/// The objects of one kind.
#[derive(Default)]
pub struct Collection(RwLock<Indexed>);

#[derive(Clone, Default)]
struct Indexed {
    objects: Objects,
    indices: HashMap<String, Index>,
    sums: Vec<RunningSum>,
    revision: u64,
}

impl Clone for Collection {
    fn clone(&self) -> Self {
        Self(RwLock::new(self.read().clone()))
    }
}

impl Collection {
    fn read(&self) -> RwLockReadGuard<'_, Indexed> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Indexed> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// Replaces any object of the same name.
    pub fn insert(&self, key: Key, object: Arc<Doc>) {
        let mut all = self.write();
        all.remove(&key);
        all.indices.iter_mut().for_each(|(path, index)| add_to_index(index, path, &key, object.root()));
        all.sums.iter_mut().for_each(|sum| sum.insert(&key, object.root()));
        all.objects.insert(key, object);
    }

    pub fn remove(&self, key: &Key) {
        self.write().remove(key);
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<Doc>> {
        self.read().objects.get(&(namespace.to_owned(), name.to_owned())).cloned()
    }

    /// It grows with each change.
    pub fn revision(&self) -> u64 {
        self.read().revision
    }

    pub fn count(&self) -> usize {
        self.read().objects.len()
    }

    /// By namespace, then name.
    pub fn entries(&self) -> Vec<(Key, Arc<Doc>)> {
        self.read().objects.iter().map(|(key, object)| (key.clone(), Arc::clone(object))).collect()
    }

    /// By namespace, then name.
    pub fn find(&self, query: &Query) -> Vec<Arc<Doc>> {
        let entry = query.index_entry();
        if let Some((path, _)) = entry.as_ref().filter(|(path, _)| self.read().could_index(path)) {
            let mut all = self.write();
            if all.could_index(path) {
                let mut index = Index::new();
                all.objects.iter().for_each(|(key, object)| add_to_index(&mut index, path, key, object.root()));
                all.indices.insert(path.to_string(), index);
            }
        }
        self.read().find(query, entry)
    }

    /// Each of the query's `sum`. The first time that a measure is asked for, it begins to be kept.
    pub fn sum(&self, query: &Query) -> Result<Vec<Quantity>, String> {
        if query.name.is_none() && query.labels.is_empty() {
            let all = self.read();
            if let Some(sums) = all.running_sums(query) {
                return sums;
            }
            if all.has_room_for_sums(query) {
                drop(all);
                let mut all = self.write();
                all.keep_sums(query);
                if let Some(sums) = all.running_sums(query) {
                    return sums;
                }
            }
        }
        query.sum_over(&self.find(query))
    }
}

fn add_to_index(index: &mut Index, path: &str, key: &Key, object: Node<'_>) {
    strings(object, path).for_each(|value| _ = index.entry(value.to_owned()).or_default().insert(key.clone()));
}

impl Indexed {
    fn could_index(&self, path: &str) -> bool {
        self.indices.len() < MAX_INDICES && !self.indices.contains_key(path)
    }

    fn sum_of(&self, measure: &Measure, query: &Query) -> Option<&RunningSum> {
        self.sums.iter().find(|sum| sum.answers(measure, query))
    }

    /// None unless all are kept.
    fn running_sums(&self, query: &Query) -> Option<Result<Vec<Quantity>, String>> {
        let kept = |measure| self.sum_of(measure, query).filter(|sum| sum.has_counted(query, &self.objects));
        let sums: Vec<&RunningSum> = query.sum.iter().map(kept).collect::<Option<_>>()?;
        Some(sums.iter().map(|sum| sum.total(query, &self.objects)).collect())
    }

    fn has_room_for_sums(&self, query: &Query) -> bool {
        self.sums.len() + query.sum.iter().filter(|measure| self.sum_of(measure, query).is_none()).count() <= MAX_SUMS
    }

    fn keep_sums(&mut self, query: &Query) {
        for measure in &query.sum {
            if self.sums.len() < MAX_SUMS && self.sum_of(measure, query).is_none() {
                self.sums.push(RunningSum::new(measure, query));
            }
            if let Some(sum) = self.sums.iter_mut().find(|sum| sum.answers(measure, query)) {
                sum.count(query, &self.objects);
            }
        }
    }

    fn remove(&mut self, key: &Key) {
        self.revision += 1;
        let Some(object) = self.objects.remove(key) else { return };
        self.sums.iter_mut().for_each(|sum| sum.remove(key, object.root()));
        for (path, index) in &mut self.indices {
            for value in strings(object.root(), path) {
                if index.get_mut(value).is_some_and(|keys| keys.remove(key) && keys.is_empty()) {
                    index.remove(value);
                }
            }
        }
    }

    fn find(&self, query: &Query, entry: Option<(Cow<'_, str>, &str)>) -> Vec<Arc<Doc>> {
        let indexed = entry.and_then(|(path, value)| Some(self.indices.get(&*path)?.get(value)));
        let is_cluster_scoped = self.objects.last_key_value().is_some_and(|((namespace, _), _)| namespace.is_empty());
        let namespace = query.namespace.as_deref().or(is_cluster_scoped.then_some(""));
        let candidates: Box<dyn Iterator<Item = (&Key, &Arc<Doc>)>> = match (indexed, namespace, &query.name) {
            (_, Some(namespace), Some(name)) => {
                Box::new(self.objects.get_key_value(&(namespace.to_owned(), name.clone())).into_iter())
            }
            (Some(keys), ..) => Box::new(keys.into_iter().flatten().filter_map(|key| self.objects.get_key_value(key))),
            (None, Some(namespace), None) => Box::new(in_namespace(&self.objects, namespace)),
            (None, None, _) => match &query.namespaces {
                Some(names) => Box::new(names.iter().flat_map(|name| in_namespace(&self.objects, name))),
                None => Box::new(self.objects.iter()),
            },
        };
        candidates
            .filter(|(key, object)| query.matches(key, object.root()))
            .map(|(_, object)| Arc::clone(object))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn queries_agree_with_the_objects_as_they_change() {
        let objects = Collection::default();
        let put = |namespace: &str, name: &str, host: &str| {
            let object = json!({"id": format!("{namespace}/{name}"), "metadata": {"labels": {"host": host}}, "hosts": [host, host]});
            objects.insert((namespace.into(), name.into()), Arc::new(object.into()));
        };
        let find = |mut query: Value| {
            query["kind"] = json!("core/Site");
            let found = objects.find(&serde_json::from_value(query).unwrap());
            found.iter().map(|object| object.root().str_at("/id").unwrap()).collect::<Vec<_>>().join(" ")
        };
        let with_host = |host| find(json!({"having": {"path": "/hosts/*", "value": host}}));
        put("b", "one", "x");
        put("a", "two", "y");
        put("a", "one", "x");
        assert_eq!(with_host("x"), "a/one b/one");

        put("b", "one", "y");
        assert_eq!([with_host("x"), with_host("y"), with_host("z")], ["a/one", "a/two b/one", ""]);
        assert_eq!(find(json!({"namespace": "a"})), "a/one a/two");
        assert_eq!(find(json!({"namespace": "b", "name": "one"})), "b/one");
        assert_eq!(find(json!({"name": "one", "labels": {"matchLabels": {"host": "y"}}})), "b/one");

        objects.remove(&("a".into(), "one".into()));
        assert_eq!(with_host("x"), "");
        assert!(objects.read().indices.values().all(|index| index.keys().eq(["y"])));
    }
}
