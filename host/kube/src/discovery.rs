//! Which kinds the cluster serves, and where.

use std::sync::Arc;

use http::HeaderValue;
use stile_api::{KindPattern, Operation};
use stile_object::catalog::{Catalog, KnownKind};
use stile_object::kinds;
use stile_values::Node;

use crate::api::{Api, Error, escape};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// A kind, in one version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ApiResource {
    pub group: String,
    pub version: String,
    pub kind: String,
    pub plural: String,
    pub short_names: Vec<String>,
    pub is_namespaced: bool,
    pub can_list: bool,
    pub subresources: Vec<String>,
}

impl ApiResource {
    /// One whose place is known without asking.
    pub fn known(api_version: &str, kind: &str) -> Self {
        let (group, version) = kinds::split_api_version(api_version);
        Self {
            group: group.into(),
            version: version.into(),
            kind: kind.into(),
            plural: kinds::plural(kind),
            short_names: Vec::new(),
            is_namespaced: !kinds::is_cluster_scoped(group, kind),
            can_list: true,
            subresources: Vec::new(),
        }
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    /// As in `capabilities.lookup`.
    pub fn name(&self) -> String {
        if self.group.is_empty() { self.kind.clone() } else { format!("{}/{}", self.group, self.kind) }
    }

    /// The path of the objects in `namespace`, or of all if that is empty.
    pub fn collection(&self, namespace: &str) -> String {
        let root = if self.group.is_empty() { "api" } else { "apis" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escape(namespace)) };
        format!("/{root}/{}{scope}/{}", self.api_version(), self.plural)
    }

    pub fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), escape(name))
    }
}

#[derive(Clone, Default)]
pub struct Discovery {
    /// The core group and the others, which are two documents.
    parts: [Part; 2],
    catalog: Arc<Catalog>,
}

#[derive(Clone, Default)]
struct Part {
    tag: Option<HeaderValue>,
    resources: Vec<ApiResource>,
    kinds: Vec<KnownKind>,
}

impl Discovery {
    /// None if nothing has changed.
    pub async fn refreshed(&self, api: &Api) -> Result<Option<Self>, Error> {
        let mut next: Option<Self> = None;
        for (place, path) in ["/api", "/apis"].into_iter().enumerate() {
            if let Some((document, tag)) = api.get_if_changed(path, AGGREGATED, self.parts[place].tag.as_ref()).await? {
                if document.root().str_at("/kind") != Some("APIGroupDiscoveryList") {
                    return Err(Error::new("Stile needs Kubernetes 1.30 or later"));
                }
                let (resources, kinds) = list(document.root(), "items").flat_map(read_group).unzip();
                next.get_or_insert_with(|| self.clone()).parts[place] = Part { tag, resources, kinds };
            }
        }
        Ok(next.map(|Self { parts, .. }| {
            let catalog = Catalog::live(parts.iter().flat_map(|part| part.kinds.clone()).collect());
            Self { parts, catalog: Arc::new(catalog) }
        }))
    }

    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    /// Each in its preferred version.
    pub fn all(&self) -> impl Iterator<Item = &ApiResource> {
        self.parts.iter().flat_map(|part| &part.resources)
    }

    pub fn matching<'a>(&'a self, pattern: &'a KindPattern) -> impl Iterator<Item = &'a ApiResource> {
        self.all().filter(|resource| pattern.matches_resource(&resource.group, &resource.kind, &resource.plural))
    }

    pub fn get(&self, group: &str, kind: &str) -> Option<&ApiResource> {
        self.all().find(|resource| resource.kind == kind && resource.group == group)
    }
}

fn list<'a>(node: Node<'a>, key: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
    node.get(key).unwrap_or(Node::NULL).items()
}

/// Each resource in its preferred version, and in all. A group lists its versions from the most preferred on.
fn read_group(group: Node<'_>) -> Vec<(ApiResource, KnownKind)> {
    const VERBS: [(&str, Operation); 4] = [
        ("create", Operation::Create),
        ("update", Operation::Update),
        ("patch", Operation::Update),
        ("delete", Operation::Delete),
    ];
    let text = |node: Node<'_>, path: &str| node.str_at(path).unwrap_or_default().to_owned();
    let mut resources: Vec<(ApiResource, KnownKind)> = Vec::new();
    for version in list(group, "versions") {
        for resource in list(version, "resources") {
            let (plural, kind) = (text(resource, "/resource"), text(resource, "/responseKind/kind"));
            if let Some((_, known)) = resources.iter_mut().find(|(found, _)| found.plural == plural) {
                known.versions.push(text(version, "/version"));
            } else if !kind.is_empty() {
                let can = |wanted: &str| list(resource, "verbs").any(|verb| verb.as_str() == Some(wanted));
                let found = ApiResource {
                    group: text(group, "/metadata/name"),
                    version: text(version, "/version"),
                    kind,
                    plural,
                    short_names: list(resource, "shortNames").map(|name| text(name, "")).collect(),
                    is_namespaced: resource.str_at("/scope") == Some("Namespaced"),
                    can_list: can("list"),
                    subresources: list(resource, "subresources").map(|sub| text(sub, "/subresource")).collect(),
                };
                let mut operations = Vec::from_iter(VERBS.iter().filter(|(verb, _)| can(verb)).map(|(_, of)| *of));
                operations.dedup();
                let ApiResource { group, version, kind, plural, is_namespaced, subresources, .. } = found.clone();
                let (versions, converts_by_name) = (vec![version], false);
                let known = KnownKind {
                    group,
                    kind,
                    plural,
                    versions,
                    is_namespaced,
                    operations,
                    subresources,
                    converts_by_name,
                };
                resources.push((found, known));
            }
        }
    }
    resources
}
