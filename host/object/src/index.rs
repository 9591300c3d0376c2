//! The objects that policies may look up, with indices so that a query costs what it finds.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde::Deserialize;
use stile_api::LabelSelector;
use stile_values::{Doc, Node, pointer};

use crate::labels::label;

/// Policies choose the paths, so past this many for one kind a query scans.
const MAX_INDICES: usize = 8;

/// A lookup, as `wit/policy.wit` specifies it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    #[serde(default)]
    pub kind: String,
    /// `group/plural`, which the sandbox turns into `kind`.
    pub resource: Option<String>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    #[serde(default)]
    pub labels: LabelSelector,
    pub having: Option<Having>,
    #[serde(default)]
    pub fields: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Having {
    pub path: String,
    pub value: String,
}

impl Query {
    pub fn by_name(kind: &str, namespace: Option<&str>, name: &str) -> Self {
        Self { kind: kind.into(), namespace: namespace.map(Into::into), name: Some(name.into()), ..Self::default() }
    }

    /// For one [`Collection`], so it names no kind.
    pub fn having(path: &str, value: &str, namespace: &str) -> Self {
        let having = Some(Having { path: path.into(), value: value.into() });
        Self { having, namespace: Some(namespace.into()), ..Self::default() }
    }

    pub fn group_and_kind(&self) -> (&str, &str) {
        let (group, kind) = self.kind.split_once('/').unwrap_or(("", &self.kind));
        (if group == "core" { "" } else { group }, kind)
    }

    /// Pointers to the parts of an object that decide whether it matches, beside its namespace and name.
    pub fn filters(&self) -> impl Iterator<Item = &str> {
        let is_pointer = |path: &&str| pointer::segments(path).is_some();
        let labels = (!self.labels.is_empty()).then_some("/metadata/labels");
        labels.into_iter().chain(self.having.iter().map(|having| &*having.path).filter(is_pointer))
    }

    /// Pointers to all the parts of an object that the answer depends on.
    pub fn parts(&self) -> impl Iterator<Item = &str> {
        self.filters().chain(self.fields.iter().map(String::as_str)).chain(self.fields.is_empty().then_some(""))
    }

    pub fn may_name(&self, (namespace, name): &Key) -> bool {
        self.namespace.as_ref().is_none_or(|wanted| wanted == namespace)
            && self.name.as_ref().is_none_or(|wanted| wanted == name)
    }

    pub fn matches(&self, key: &Key, object: Node<'_>) -> bool {
        self.may_name(key)
            && self.labels.matches(|key| label(object, key))
            && self
                .having
                .as_ref()
                .is_none_or(|Having { path, value }| strings(object, path).any(|found| found == value))
    }

    /// A path and a string that every match has there, if an index on that path would help.
    fn index_entry(&self) -> Option<(Cow<'_, str>, &str)> {
        if let Some(Having { path, value }) = &self.having {
            return Some((path.into(), value));
        }
        let mut labels = self.labels.match_labels.iter().filter(|_| self.namespace.is_none());
        let (key, value) = labels.find(|(_, value)| !value.is_empty())?;
        Some((pointer::join("/metadata/labels", key).into(), value))
    }
}

fn strings<'a>(object: Node<'a>, path: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    object.all_at(path).into_iter().filter_map(Node::as_str)
}

/// Namespace, which is empty for a cluster-scoped object, and name.
pub type Key = (String, String);

pub fn key_of(object: Node<'_>) -> Key {
    let text = |path: &str| object.str_at(path).unwrap_or_default().to_owned();
    (text("/metadata/namespace"), text("/metadata/name"))
}

/// For each string at some path, the objects that have it.
type Index = HashMap<String, BTreeSet<Key>>;

/// The objects of one kind.
#[derive(Default)]
pub struct Collection(RwLock<Indexed>);

#[derive(Clone, Default)]
struct Indexed {
    objects: BTreeMap<Key, Arc<Doc>>,
    indices: HashMap<String, Index>,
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
}

fn add_to_index(index: &mut Index, path: &str, key: &Key, object: Node<'_>) {
    strings(object, path).for_each(|value| _ = index.entry(value.to_owned()).or_default().insert(key.clone()));
}

impl Indexed {
    fn could_index(&self, path: &str) -> bool {
        self.indices.len() < MAX_INDICES && !self.indices.contains_key(path)
    }

    fn remove(&mut self, key: &Key) {
        self.revision += 1;
        let Some(object) = self.objects.remove(key) else { return };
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
            (None, Some(namespace), None) => Box::new(
                self.objects
                    .range((namespace.to_owned(), String::new())..)
                    .take_while(move |(key, _)| key.0 == namespace),
            ),
            (None, None, _) => Box::new(self.objects.iter()),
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
