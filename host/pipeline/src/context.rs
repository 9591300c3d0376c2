//! What the pipeline knows of the cluster.

use std::collections::HashMap;
use std::sync::Arc;

use stile_object::kinds;
use stile_object::schema::Schemas;
use stile_values::{Doc, Node};

/// Answers from memory, never by a call to the cluster.
pub trait Context: Send + Sync {
    fn namespace(&self, name: &str) -> Option<Arc<Doc>>;

    fn schemas(&self) -> Arc<Schemas>;
}

/// A context made of manifests.
#[derive(Clone, Default)]
pub struct FileContext {
    namespaces: HashMap<String, Arc<Doc>>,
    schemas: Arc<Schemas>,
    /// Whether each custom group and kind is cluster-scoped.
    custom_scopes: HashMap<(String, String), bool>,
}

impl FileContext {
    /// Learns from a Namespace or a CustomResourceDefinition. A later one replaces an earlier.
    pub fn add(&mut self, object: Node<'_>) {
        let text = |path: &str| object.str_at(path).unwrap_or_default();
        match (kinds::split_api_version(text("/apiVersion")).0, text("/kind")) {
            ("", "Namespace") => _ = self.namespaces.insert(text("/metadata/name").into(), Arc::new(object.to_doc())),
            ("apiextensions.k8s.io", "CustomResourceDefinition") => {
                Arc::make_mut(&mut self.schemas).add_crd(object);
                let kind = (text("/spec/group").into(), text("/spec/names/kind").into());
                self.custom_scopes.insert(kind, text("/spec/scope") == "Cluster");
            }
            _ => {}
        }
    }

    /// The namespace that `object` would land in; none if its kind is known to be cluster-scoped.
    pub fn namespace_of<'a>(&self, object: Node<'a>, default: &'a str) -> Option<&'a str> {
        let (group, _) = kinds::split_api_version(object.str_at("/apiVersion").unwrap_or_default());
        let kind = object.str_at("/kind").unwrap_or_default();
        let custom = self.custom_scopes.get(&(group.into(), kind.into())).copied();
        let own = object.str_at("/metadata/namespace").filter(|name| !name.is_empty());
        (!custom.unwrap_or_else(|| kinds::is_cluster_scoped(group, kind))).then(|| own.unwrap_or(default))
    }
}

impl Context for FileContext {
    fn namespace(&self, name: &str) -> Option<Arc<Doc>> {
        self.namespaces.get(name).cloned()
    }

    fn schemas(&self) -> Arc<Schemas> {
        Arc::clone(&self.schemas)
    }
}
