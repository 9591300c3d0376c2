//! One cluster with Stile in it, and the policies that the steps share.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, Replica};
use stile_tests::objects::{bare, builtin, merged, namespace, policy, with_spec};
use stile_tests::registry_mock::{Behaviour, MockRegistry};
use stile_tests::{WRITER, wait_for};

pub struct Scene {
    pub replica: Replica,
    pub stile: Installation,
    /// Holds the module in `tests/policies/writer`.
    pub registry: MockRegistry,
    pub cluster: Cluster,
}

impl Scene {
    pub fn start() -> Self {
        let cluster = Cluster::start();
        let rbac = json!({
            "lookup": [{"apiGroups": [""], "resources": ["secrets"]}],
            "write": [
                {"apiGroups": [""], "resources": ["secrets", "configmaps", "pods"]},
                {"apiGroups": ["networking.k8s.io"], "resources": ["networkpolicies"]},
            ],
        });
        let stile = Installation::new(&cluster, json!({"rbac": rbac}));
        let (replica, registry) = (stile.start_replica(), MockRegistry::start(WRITER, Behaviour::Healthy));
        cluster.put(&namespace("platform", json!({})));
        Self { replica, stile, registry, cluster }
    }

    pub fn add_namespaces(&self, names: &[&str]) {
        names.iter().for_each(|name| _ = self.cluster.put(&namespace(name, json!({}))));
    }

    /// A policy that does what each [`script`] in the namespace `name` says.
    pub fn writer(&self, name: &str) -> Value {
        let spec = json!({
            "module": self.registry.reference(),
            "match": {"kinds": ["core/ConfigMap"], "namespaces": [name], "objectSelector": {"matchLabels": {"script": "yes"}}},
            "capabilities": {"write": ["core/ConfigMap", "core/Secret"]},
        });
        policy(name, spec)
    }

    /// Stile's successful writes in the namespaces whose names start with `prefix`, as `VERB NAMESPACE/NAME`.
    pub fn writes(&self, prefix: &str) -> Vec<String> {
        let mut writes = self.cluster.writes_by_stile();
        writes.retain(|write| write.namespace.starts_with(prefix) && write.is_for_a_policy());
        writes.iter().map(|write| format!("{} {}/{}", write.verb, write.namespace, write.name)).collect()
    }

    #[track_caller]
    pub fn assert_no_deletion(&self, prefix: &str) {
        let writes = self.writes(prefix);
        assert!(!writes.iter().any(|write| write.starts_with("delete")), "{writes:?}");
    }

    #[track_caller]
    pub fn wait_for(&self, object: &Value) -> Value {
        wait_for(&object["metadata"].to_string(), || self.cluster.read(object))
    }

    #[track_caller]
    pub fn wait_for_data(&self, object: &Value, data: &Value) -> Value {
        self.cluster.wait_for_object(&format!("the data {data}"), object, |stored| stored["data"] == *data)
    }

    /// The policy's status, once it holds every one of `parts`.
    #[track_caller]
    pub fn wait_for_report(&self, policy: &Value, parts: &[&str]) -> String {
        let reports = |stored: &Value| parts.iter().all(|part| stored["status"].to_string().contains(part));
        self.cluster.wait_for_object(&format!("a status with {parts:?}"), policy, reports)["status"].to_string()
    }

    #[track_caller]
    pub fn wait_until_unreported(&self, policy: &Value, part: &str) {
        let is_clear = |stored: &Value| !stored["status"].to_string().contains(part);
        self.cluster.wait_for_object(&format!("a status without {part:?}"), policy, is_clear);
    }

    /// Asserts that `stored` has not been written since it was read.
    #[track_caller]
    pub fn assert_untouched(&self, stored: &Value) {
        assert_eq!(self.cluster.read(stored).as_ref(), Ok(stored));
    }
}

/// `builtin:generate`, for the Namespaces whose names start with `NAME-`.
pub fn generator(name: &str, settings: Value) -> Value {
    let spec = json!({
        "match": {"kinds": ["Namespace"], "namespaces": [format!("{name}-*")]},
        "capabilities": {
            "lookup": ["core/Secret"],
            "write": ["core/Secret", "core/ConfigMap", "networking.k8s.io/NetworkPolicy"],
        },
    });
    with_spec(builtin(name, "generate", settings), spec)
}

/// An entry of `settings.copy`.
pub fn copy_of(secret: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "namespace": "platform", "name": secret})
}

/// An entry of `settings.objects`.
pub fn template(kind: &str, name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}})
}

pub fn secret(namespace: &str, name: &str) -> Value {
    bare("Secret", namespace, name)
}

pub fn config_map(namespace: &str, name: &str) -> Value {
    bare("ConfigMap", namespace, name)
}

pub fn with_data(object: Value, data: &Value) -> Value {
    merged(object, json!({"data": data}))
}

/// A Secret's data: `first-token`, in base64.
pub fn first_token() -> Value {
    json!({"token": "Zmlyc3QtdG9rZW4="})
}

/// A trigger of [`Scene::writer`].
pub fn script(namespace: &str, script: Value) -> Value {
    let fields = json!({"metadata": {"labels": {"script": "yes"}}, "data": {"script": script.to_string()}});
    merged(config_map(namespace, "script"), fields)
}

pub fn uid(stored: &Value) -> &Value {
    &stored["metadata"]["uid"]
}
