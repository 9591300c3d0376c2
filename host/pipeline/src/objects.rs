//! The objects that policies may look up, with indices so that a query costs what it finds.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, PoisonError, RwLock};

use serde::Deserialize;
use stile_api::LabelSelector;
use stile_values::{Doc, Node};

use crate::select::label;

/// Policies choose the paths, so past this many for one kind a query scans.
const MAX_INDICES: usize = 8;

/// A lookup, as `wit/policy.wit` specifies it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Query {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    #[serde(default)]
    pub labels: LabelSelector,
    pub having: Option<Having>,
    #[serde(default)]
    pub fields: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Having {
    pub path: String,
    pub value: String,
}

impl Query {
    pub fn group_and_kind(&self) -> (&str, &str) {
        let (group, kind) = self.kind.split_once('/').unwrap_or(("", &self.kind));
        (if group == "core" { "" } else { group }, kind)
    }

    fn matches(&self, (namespace, name): &Key, object: Node<'_>) -> bool {
        self.namespace.as_ref().is_none_or(|wanted| wanted == namespace)
            && self.name.as_ref().is_none_or(|wanted| wanted == name)
            && self.labels.matches(|key| label(object, key))
            && self
                .having
                .as_ref()
                .is_none_or(|Having { path, value }| strings(object, path).any(|found| found == value))
    }
}

fn strings<'a>(object: Node<'a>, path: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    object.all_at(path).into_iter().filter_map(Node::as_str)
}

/// Namespace, which is empty for a cluster-scoped object, and name.
type Key = (String, String);
/// For each string at some path, the objects that have it.
type Index = HashMap<String, BTreeSet<Key>>;

#[derive(Clone, Default)]
struct Collection {
    objects: BTreeMap<Key, Arc<Doc>>,
    indices: HashMap<String, Index>,
}

/// Collections by group and kind.
#[derive(Default)]
pub(crate) struct Objects(RwLock<HashMap<(String, String), Collection>>);

impl Clone for Objects {
    fn clone(&self) -> Self {
        Self(RwLock::new(self.0.read().unwrap_or_else(PoisonError::into_inner).clone()))
    }
}

impl Objects {
    /// Replaces any object of the same name.
    pub fn insert(&self, (group, kind): (&str, &str), key: Key, object: Arc<Doc>) {
        let mut kinds = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let collection = kinds.entry((group.into(), kind.into())).or_default();
        // What the replaced object left in an index does no harm: every hit is matched again.
        collection.indices.iter_mut().for_each(|(path, index)| add_to_index(index, path, &key, object.root()));
        collection.objects.insert(key, object);
    }

    /// By namespace, then name.
    pub fn find(&self, query: &Query) -> Vec<Arc<Doc>> {
        let (group, kind) = query.group_and_kind();
        let kind = (group.to_owned(), kind.to_owned());
        let path = match self.0.read().unwrap_or_else(PoisonError::into_inner).get(&kind) {
            None => return Vec::new(),
            Some(collection) => match collection.missing_index(query) {
                None => return collection.find(query),
                Some(path) => path,
            },
        };
        let mut kinds = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let collection = kinds.entry(kind).or_default();
        let mut index = Index::new();
        collection.objects.iter().for_each(|(key, object)| add_to_index(&mut index, path, key, object.root()));
        collection.indices.insert(path.to_owned(), index);
        collection.find(query)
    }
}

fn add_to_index(index: &mut Index, path: &str, key: &Key, object: Node<'_>) {
    strings(object, path).for_each(|value| _ = index.entry(value.to_owned()).or_default().insert(key.clone()));
}

impl Collection {
    fn missing_index<'q>(&self, query: &'q Query) -> Option<&'q str> {
        let path = &query.having.as_ref()?.path;
        (self.indices.len() < MAX_INDICES && !self.indices.contains_key(path)).then_some(path)
    }

    fn find(&self, query: &Query) -> Vec<Arc<Doc>> {
        let indexed = query.having.as_ref().and_then(|having| Some(self.indices.get(&having.path)?.get(&having.value)));
        let candidates: Box<dyn Iterator<Item = (&Key, &Arc<Doc>)>> = match (indexed, &query.namespace, &query.name) {
            (_, Some(namespace), Some(name)) => {
                Box::new(self.objects.get_key_value(&(namespace.clone(), name.clone())).into_iter())
            }
            (Some(keys), ..) => Box::new(keys.into_iter().flatten().filter_map(|key| self.objects.get_key_value(key))),
            (None, Some(namespace), None) => Box::new(
                self.objects
                    .range((namespace.clone(), String::new())..)
                    .take_while(move |(key, _)| key.0 == *namespace),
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
        let objects = Objects::default();
        let put = |namespace: &str, name: &str, host: &str| {
            let object = json!({"id": format!("{namespace}/{name}"), "metadata": {"labels": {"host": host}}, "hosts": [host, host]});
            objects.insert(("", "Site"), (namespace.into(), name.into()), Arc::new(object.into()));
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
    }
}
