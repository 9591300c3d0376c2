//! What the pipeline and its policies know of the cluster.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use futures::future::BoxFuture;
use serde_json::json;
use stile_api::KindPattern;
use stile_object::catalog::Catalog;
use stile_object::schema::{Schemas, decode};
use stile_object::{Collection, Query, WorkloadRef, kinds};
use stile_values::{Doc, Edit, Node, Quantity, apply};

use crate::access::{self, AccessReview, Patience};

/// What one policy needs of a [`Context`].
pub struct Needs<'a> {
    pub namespaces: bool,
    pub lookups: &'a [KindPattern],
    /// A mutator's kinds, whose schemas its changes are checked against.
    pub mutated_kinds: Option<&'a [KindPattern]>,
    pub is_team: bool,
}

/// Answers a policy from memory. Only an access review may call the cluster.
pub trait Context: Send + Sync {
    fn namespace(&self, name: &str) -> Option<Arc<Doc>>;

    fn schemas(&self) -> Arc<Schemas>;

    fn catalog(&self) -> Arc<Catalog> {
        Arc::default()
    }

    /// The kind of a resource. Its name need not be the usual plural.
    fn kind_of(&self, group: &str, resource: &str) -> Option<String>;

    /// The objects that match, by namespace and then name; an error if they are not known.
    fn lookup(&self, query: &Query) -> Result<Vec<Arc<Doc>>, String>;

    /// Each of the query's `sum`, over the objects that match.
    fn sum(&self, query: &Query) -> Result<Vec<Quantity>, String> {
        query.sum_over(&self.lookup(query)?)
    }

    /// The `status` of a SubjectAccessReview. It blocks while the cluster is asked, and gives none once `patience` does.
    fn authorize(&self, _review: &AccessReview, _patience: Patience<'_>) -> Option<Result<Doc, String>> {
        Some(Err("there is no cluster to ask".into()))
    }

    /// An error says why [`Self::authorize`] would fail.
    fn check_authorizer(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// Where replicas share the writes of a kind that they have allowed. None outside a cluster.
    fn ledger(&self, _group: &str, _kind: &str) -> Option<Arc<dyn crate::Ledger>> {
        None
    }

    /// Gathers what a policy will need, before it serves. An error says why its lookups would fail.
    fn prepare<'a>(&'a self, _needs: Needs<'a>) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// What controls a ReplicaSet or a Job, if anything does. None if that is not known.
    fn controller_of<'a>(
        &'a self,
        namespace: &'a str,
        object: &'a WorkloadRef,
        uid: &'a str,
    ) -> BoxFuture<'a, Option<Option<WorkloadRef>>>;

    /// Catches up with a Namespace that a request names and [`Self::namespace`] lacks.
    fn await_namespace<'a>(&'a self, _name: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

/// What may change while a pipeline holds the context.
#[derive(Default)]
struct Locked<T>(RwLock<T>);

impl<T: Clone> Clone for Locked<T> {
    fn clone(&self) -> Self {
        Self(RwLock::new(self.0.read().unwrap_or_else(PoisonError::into_inner).clone()))
    }
}

/// A context made of manifests.
#[derive(Clone, Default)]
pub struct FileContext {
    namespaces: Locked<HashMap<String, Arc<Doc>>>,
    schemas: Arc<Schemas>,
    /// Whether each custom group and kind is cluster-scoped.
    custom_scopes: HashMap<(String, String), bool>,
    catalog: Arc<Catalog>,
    /// By group and kind.
    objects: Locked<HashMap<(String, String), Collection>>,
    generated_names: Arc<AtomicUsize>,
    decodes: bool,
}

fn group_and_kind(object: Node<'_>) -> (&str, &str) {
    let text = |path: &str| object.str_at(path).unwrap_or_default();
    (kinds::split_api_version(text("/apiVersion")).0, text("/kind"))
}

impl FileContext {
    /// Learns from a Namespace or a CustomResourceDefinition. A later one replaces an earlier.
    pub fn add(&mut self, object: Node<'_>) {
        let text = |path: &str| object.str_at(path).unwrap_or_default();
        match group_and_kind(object) {
            ("", "Namespace") => self.set_namespace(object),
            ("apiextensions.k8s.io", "CustomResourceDefinition") => {
                Arc::make_mut(&mut self.schemas).add_crd(object);
                let kind = (text("/spec/group").into(), text("/spec/names/kind").into());
                Arc::make_mut(&mut self.catalog).add_crd(object);
                self.custom_scopes.insert(kind, text("/spec/scope") == "Cluster");
            }
            _ => {}
        }
    }

    /// Replaces the Namespace of this name.
    pub fn set_namespace(&self, object: Node<'_>) {
        let name = object.str_at("/metadata/name").unwrap_or_default();
        self.namespaces
            .0
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(name.into(), Arc::new(object.to_doc()));
        self.store(object, "");
    }

    /// Learns from objects that are in the cluster, and lets lookups find them.
    pub fn add_existing<'a>(&mut self, objects: impl Iterator<Item = Node<'a>> + Clone, default_namespace: &str) {
        // A CRD decides whether the objects before it have a namespace, too.
        objects.clone().for_each(|object| self.add(object));
        objects.for_each(|object| self.store(object, default_namespace));
    }

    /// Has lookups find objects as an API server would have stored them: those so far, and those to come.
    pub fn decode_objects(&mut self) {
        self.decodes = true;
        for objects in self.objects.0.read().unwrap_or_else(PoisonError::into_inner).values() {
            for (key, object) in objects.entries() {
                objects.insert(key, Arc::new(decode::stored(object.root(), &self.schemas)));
            }
        }
    }

    /// Lets lookups find an object, with the name, namespace and label that the API server would give it.
    pub fn store(&self, object: Node<'_>, default_namespace: &str) {
        let name = object.str_at("/metadata/name").filter(|name| !name.is_empty()).map_or_else(
            || {
                let number = self.generated_names.fetch_add(1, Ordering::Relaxed);
                format!("{}{number:05}", object.str_at("/metadata/generateName").unwrap_or_default())
            },
            str::to_owned,
        );
        let (kind, namespace) = (group_and_kind(object), self.namespace_of(object, default_namespace));
        let mut edits = vec![Edit::set("/metadata/name", json!(name))];
        edits.extend(namespace.map(|namespace| Edit::set("/metadata/namespace", json!(namespace))));
        edits.extend(
            (kind == ("", "Namespace"))
                .then(|| Edit::set("/metadata/labels/kubernetes.io~1metadata.name", json!(name))),
        );
        let stored = apply(object, &edits).unwrap_or_else(|_| object.to_doc());
        let stored = if self.decodes { decode::stored(stored.root(), &self.schemas) } else { stored };
        let mut kinds = self.objects.0.write().unwrap_or_else(PoisonError::into_inner);
        kinds
            .entry((kind.0.into(), kind.1.into()))
            .or_default()
            .insert((namespace.unwrap_or_default().into(), name), Arc::new(stored));
    }

    /// None if there is no object of the query's kind.
    fn with_kind<T>(&self, query: &Query, ask: fn(&Collection, &Query) -> T) -> Option<T> {
        let (group, kind) = query.group_and_kind();
        let kinds = self.objects.0.read().unwrap_or_else(PoisonError::into_inner);
        // Without its CRD, a resource is that of the kind with this usual plural.
        let by_plural = || {
            let pattern = KindPattern::of_resource(&query.kind)?;
            kinds.iter().find(|((group, kind), _)| pattern.matches(group, kind)).map(|(_, objects)| objects)
        };
        kinds.get(&(group.into(), kind.into())).or_else(by_plural).map(|objects| ask(objects, query))
    }

    /// The namespace that `object` would land in; none if its kind is known to be cluster-scoped.
    pub fn namespace_of<'a>(&self, object: Node<'a>, default: &'a str) -> Option<&'a str> {
        let (group, kind) = group_and_kind(object);
        let custom = self.custom_scopes.get(&(group.into(), kind.into())).copied();
        let own = object.str_at("/metadata/namespace").filter(|name| !name.is_empty());
        (!custom.unwrap_or_else(|| kinds::is_cluster_scoped(group, kind))).then(|| own.unwrap_or(default))
    }
}

impl Context for FileContext {
    fn authorize(&self, review: &AccessReview, _: Patience<'_>) -> Option<Result<Doc, String>> {
        Some(access::by_rbac(review, &|query| self.lookup(query)))
    }

    fn kind_of(&self, group: &str, resource: &str) -> Option<String> {
        self.catalog
            .added()
            .find(|known| known.plural == resource && known.group == group)
            .map(|known| known.kind.clone())
    }

    fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.catalog)
    }

    fn namespace(&self, name: &str) -> Option<Arc<Doc>> {
        self.namespaces.0.read().unwrap_or_else(PoisonError::into_inner).get(name).cloned()
    }

    fn schemas(&self) -> Arc<Schemas> {
        Arc::clone(&self.schemas)
    }

    fn controller_of<'a>(
        &'a self,
        namespace: &'a str,
        object: &'a WorkloadRef,
        _: &'a str,
    ) -> BoxFuture<'a, Option<Option<WorkloadRef>>> {
        let kinds = self.objects.0.read().unwrap_or_else(PoisonError::into_inner);
        let found =
            kinds.get(&(object.group.clone(), object.kind.clone())).and_then(|all| all.get(namespace, &object.name));
        Box::pin(std::future::ready(found.map(|found| WorkloadRef::controller_of(found.root()))))
    }

    fn lookup(&self, query: &Query) -> Result<Vec<Arc<Doc>>, String> {
        Ok(self.with_kind(query, Collection::find).unwrap_or_default())
    }

    fn sum(&self, query: &Query) -> Result<Vec<Quantity>, String> {
        self.with_kind(query, Collection::sum).unwrap_or_else(|| query.sum_over(&[]))
    }
}
