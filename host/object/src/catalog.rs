//! The kinds that are known to exist, and the requests in which each comes to a webhook.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::json;
use stile_api::{API_VERSION, Operation, ResourceKind};
use stile_values::{Doc, Node};

use crate::{Request, kinds, schema};

const WRITES: [Operation; 3] = [Operation::Create, Operation::Update, Operation::Delete];

/// A kind, in all its versions.
#[derive(Clone, Debug, Default)]
pub struct KnownKind {
    pub group: String,
    pub kind: String,
    /// Empty for a kind that only a subresource carries.
    pub plural: String,
    pub versions: Vec<String>,
    pub is_namespaced: bool,
    /// Those of requests for the kind itself.
    pub operations: Vec<Operation>,
    pub subresources: Vec<String>,
    /// Whether its versions are known to differ in `apiVersion` alone.
    pub converts_by_name: bool,
}

/// A cluster's kinds. By default, Kubernetes' and Stile's own, and those of the CRDs that are added.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    kinds: Vec<KnownKind>,
    is_live: bool,
}

static BUILT_IN: LazyLock<Vec<KnownKind>> = LazyLock::new(|| {
    let mut all = BTreeMap::new();
    for (api_version, kind) in
        schema::bundled_versions().chain(ResourceKind::ALL.map(|own| (API_VERSION, own.as_str())))
    {
        let (group, version) = kinds::split_api_version(api_version);
        // A Binding has a resource of its own as well.
        if kind == "Binding" || !CARRIED.iter().any(|carried| carried.is(group, kind)) {
            all.entry((group, kind)).or_insert_with(|| built_in(group, kind)).versions.push(version.into());
        }
    }
    all.into_values().collect()
});

/// The kinds of subresources, which discovery does not list as resources.
static CARRIED: LazyLock<[KnownKind; kinds::SUBRESOURCE_KINDS.len()]> = LazyLock::new(|| {
    kinds::SUBRESOURCE_KINDS.map(|(kind, _, path)| KnownKind {
        group: match kind {
            "Eviction" => "policy",
            "Scale" => "autoscaling",
            "TokenRequest" => "authentication.k8s.io",
            _ => "",
        }
        .into(),
        kind: kind.into(),
        is_namespaced: !path.starts_with("nodes/"),
        operations: subresource_of(kind).and_then(operation_on).into_iter().collect(),
        ..KnownKind::default()
    })
});

fn built_in(group: &str, kind: &str) -> KnownKind {
    let subresources: &[&str] = match kind {
        "Pod" => &["attach", "binding", "ephemeralcontainers", "eviction", "exec", "portforward", "proxy", "resize"],
        "Deployment" | "ReplicaSet" | "ReplicationController" | "StatefulSet" => &["scale"],
        "Node" | "Service" => &["proxy"],
        "CertificateSigningRequest" => &["approval"],
        "Namespace" => &["finalize"],
        "ServiceAccount" => &["token"],
        _ => &[],
    };
    let is_review = kind.ends_with("Review");
    KnownKind {
        group: group.into(),
        kind: kind.into(),
        plural: kinds::plural(kind),
        is_namespaced: !kinds::is_cluster_scoped(group, kind) && (!is_review || kind.starts_with("Local")),
        operations: match kind {
            "ComponentStatus" => Vec::new(),
            _ if is_review || kind == "Binding" => vec![Operation::Create],
            _ => WRITES.into(),
        },
        subresources: subresources.iter().chain(&["status"]).map(|&name| name.into()).collect(),
        ..KnownKind::default()
    }
}

/// The subresource that alone carries a kind, such as `exec` for PodExecOptions.
pub fn subresource_of(kind: &str) -> Option<&'static str> {
    let (.., path) = kinds::SUBRESOURCE_KINDS.iter().find(|(known, ..)| *known == kind)?;
    Some(path.split_once('/')?.1)
}

/// The one operation with which a subresource comes to admission, if it does.
pub fn operation_on(subresource: &str) -> Option<Operation> {
    match subresource {
        "log" => None,
        "attach" | "exec" | "portforward" | "proxy" => Some(Operation::Connect),
        "binding" | "eviction" | "token" => Some(Operation::Create),
        _ => Some(Operation::Update),
    }
}

impl KnownKind {
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    /// As in `match.kinds`.
    pub fn name(&self) -> String {
        format!("{}/{}", if self.group.is_empty() { "core" } else { &self.group }, self.kind)
    }

    pub fn has_version(&self, version: &str) -> bool {
        self.versions.iter().any(|own| own == version)
    }
}

impl Catalog {
    /// All that a cluster serves.
    pub fn live(kinds: Vec<KnownKind>) -> Self {
        Self { kinds, is_live: true }
    }

    /// Whether it is a cluster's, so that a kind that it lacks is not installed.
    pub fn is_live(&self) -> bool {
        self.is_live
    }

    pub fn add_crd(&mut self, crd: Node<'_>) {
        let text = |path: &str| crd.str_at(path).unwrap_or_default();
        let versions = crd.at("/spec/versions").unwrap_or(Node::NULL).items();
        let served: Vec<Node<'_>> =
            versions.filter(|version| version.get("served").and_then(Node::as_bool) != Some(false)).collect();
        let has = |name: &&str| served.iter().any(|version| version.at(&format!("/subresources/{name}")).is_some());
        let added = KnownKind {
            group: text("/spec/group").into(),
            kind: text("/spec/names/kind").into(),
            plural: text("/spec/names/plural").into(),
            versions: served.iter().filter_map(|version| version.str_at("/name")).map(Into::into).collect(),
            is_namespaced: text("/spec/scope") != "Cluster",
            operations: WRITES.into(),
            subresources: ["scale", "status"].into_iter().filter(has).map(Into::into).collect(),
            converts_by_name: text("/spec/conversion/strategy") != "Webhook",
        };
        self.kinds.retain(|known| !known.is(&added.group, &added.kind));
        self.kinds.push(added);
    }

    pub fn all(&self) -> impl Iterator<Item = &KnownKind> {
        let built_in: &[KnownKind] = if self.is_live { &[] } else { &BUILT_IN };
        self.kinds.iter().chain(built_in).chain(CARRIED.iter())
    }

    /// Those of the cluster, or of the CRDs.
    pub fn added(&self) -> impl Iterator<Item = &KnownKind> {
        self.kinds.iter()
    }

    /// A request that was made from an object, with the resource name of its CRD in place of the usual plural.
    pub fn with_true_plural(&self, request: Request) -> Request {
        let head = &request.head;
        let known = self.added().find(|known| known.is(&head.group, &head.kind));
        let Some(known) = known.filter(|known| known.plural != kinds::plural(&known.kind)) else { return request };
        let resource = Doc::from(json!({"group": known.group, "version": head.version, "resource": known.plural}));
        request.with_extras(&[("resource", resource.root()), ("requestResource", resource.root())])
    }

    pub fn resource(&self, group: &str, plural: &str) -> Option<&KnownKind> {
        self.all().find(|known| known.plural == plural && known.group == group)
    }

    /// Kubernetes' and Stile's own, whether or not a cluster serves them.
    pub fn built_in() -> &'static [KnownKind] {
        &BUILT_IN
    }
}
