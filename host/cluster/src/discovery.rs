//! Which kinds the cluster serves, and where.

use http::HeaderValue;
use stile_api::KindPattern;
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

/// The core group and the others, which are two documents.
#[derive(Clone, Default)]
pub struct Discovery([Part; 2]);

#[derive(Clone, Default)]
struct Part {
    tag: Option<HeaderValue>,
    resources: Vec<ApiResource>,
}

impl Discovery {
    /// None if nothing has changed.
    pub async fn refreshed(&self, api: &Api) -> Result<Option<Self>, Error> {
        let mut next: Option<Self> = None;
        for (place, path) in ["/api", "/apis"].into_iter().enumerate() {
            if let Some((document, tag)) = api.get_if_changed(path, AGGREGATED, self.0[place].tag.as_ref()).await? {
                if document.root().str_at("/kind") != Some("APIGroupDiscoveryList") {
                    return Err(Error::new("Stile needs Kubernetes 1.30 or later"));
                }
                let resources = list(document.root(), "items").flat_map(read_group).collect();
                next.get_or_insert_with(|| self.clone()).0[place] = Part { tag, resources };
            }
        }
        Ok(next)
    }

    /// Each in its preferred version.
    pub fn all(&self) -> impl Iterator<Item = &ApiResource> {
        self.0.iter().flat_map(|part| &part.resources)
    }

    pub fn matching<'a>(&'a self, pattern: &'a KindPattern) -> impl Iterator<Item = &'a ApiResource> {
        self.all().filter(|resource| pattern.matches(&resource.group, &resource.kind))
    }

    pub fn get(&self, group: &str, kind: &str) -> Option<&ApiResource> {
        self.all().find(|resource| resource.kind == kind && resource.group == group)
    }
}

fn list<'a>(node: Node<'a>, key: &str) -> impl Iterator<Item = Node<'a>> + use<'a> {
    node.get(key).unwrap_or(Node::NULL).items()
}

/// A group lists its versions from the most preferred on.
fn read_group(group: Node<'_>) -> Vec<ApiResource> {
    let text = |node: Node<'_>, path: &str| node.str_at(path).unwrap_or_default().to_owned();
    let mut resources: Vec<ApiResource> = Vec::new();
    for version in list(group, "versions") {
        for resource in list(version, "resources") {
            let (plural, kind) = (text(resource, "/resource"), text(resource, "/responseKind/kind"));
            if !kind.is_empty() && resources.iter().all(|known| known.plural != plural) {
                resources.push(ApiResource {
                    group: text(group, "/metadata/name"),
                    version: text(version, "/version"),
                    kind,
                    plural,
                    short_names: list(resource, "shortNames").map(|name| text(name, "")).collect(),
                    is_namespaced: resource.str_at("/scope") == Some("Namespaced"),
                    can_list: list(resource, "verbs").any(|verb| verb.as_str() == Some("list")),
                    subresources: list(resource, "subresources").map(|sub| text(sub, "/subresource")).collect(),
                });
            }
        }
    }
    resources
}
