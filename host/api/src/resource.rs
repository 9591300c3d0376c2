//! Reading a resource, with errors that name the field.

use stile_values::{Node, pointer};

use crate::{API_VERSION, ConfigSpec, ExemptionSpec, Glob, Invalid, PolicySpec, WorkloadCheckSpec, read_typed, team};

/// One Stile resource.
#[derive(Clone, Debug)]
pub struct Resource {
    pub name: String,
    pub spec: Spec,
}

#[derive(Clone, Debug)]
pub enum Spec {
    /// `team` is the namespace of a WasmPolicy, and none for a ClusterWasmPolicy.
    Policy {
        team: Option<String>,
        spec: Box<PolicySpec>,
    },
    Config(ConfigSpec),
    Exemption(Box<ExemptionSpec>),
    Check(WorkloadCheckSpec),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ResourceKind {
    StileConfig,
    ClusterWasmPolicy,
    WasmPolicy,
    Exemption,
    WorkloadCheck,
}

impl ResourceKind {
    /// Each after those that it depends on.
    pub const ALL: [Self; 5] =
        [Self::StileConfig, Self::ClusterWasmPolicy, Self::WasmPolicy, Self::Exemption, Self::WorkloadCheck];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.as_str() == name)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::StileConfig => "StileConfig",
            Self::ClusterWasmPolicy => "ClusterWasmPolicy",
            Self::WasmPolicy => "WasmPolicy",
            Self::Exemption => "Exemption",
            Self::WorkloadCheck => "WorkloadCheck",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::StileConfig => "stileconfigs",
            Self::ClusterWasmPolicy => "clusterwasmpolicies",
            Self::WasmPolicy => "wasmpolicies",
            Self::Exemption => "exemptions",
            Self::WorkloadCheck => "workloadchecks",
        }
    }

    /// Whether policies are kept from judging it, so that a policy that refuses everything can be mended.
    pub fn is_above_policies(self) -> bool {
        matches!(self, Self::StileConfig | Self::ClusterWasmPolicy)
    }
}

impl Resource {
    /// Reads a resource. Its `status` and the metadata that a cluster adds are passed over.
    pub fn read(node: Node<'_>) -> Result<Self, Invalid> {
        if node.str_at("/apiVersion") != Some(API_VERSION) {
            return Err(Invalid::new("/apiVersion", format!("a Stile resource has apiVersion {API_VERSION}")));
        }
        let known = ["apiVersion", "kind", "metadata", "spec", "status"];
        if let Some((key, _)) = node.entries().find(|(key, _)| !known.contains(key)) {
            return Err(Invalid::new(pointer::join("", key), "unknown field; does it belong under spec?"));
        }
        let name = node.str_at("/metadata/name").filter(|name| is_name(name)).ok_or_else(|| {
            Invalid::new("/metadata/name", "a name of up to 253 lower-case letters, digits, '-' and '.' is required")
        })?;
        let spec = without_nulls(node.get("spec").unwrap_or(Node::NULL), true);
        let spec = match node.str_at("/kind").and_then(ResourceKind::named) {
            Some(ResourceKind::StileConfig) => Spec::Config(read_typed(spec.root(), "/spec")?),
            Some(ResourceKind::ClusterWasmPolicy) => {
                Spec::Policy { team: None, spec: read_typed(spec.root(), "/spec")? }
            }
            Some(ResourceKind::WasmPolicy) => {
                let team = node.str_at("/metadata/namespace").filter(|name| is_name(name));
                let team =
                    team.ok_or_else(|| Invalid::new("/metadata/namespace", "a WasmPolicy needs its namespace"))?;
                let spec: Box<PolicySpec> = read_typed(spec.root(), "/spec")?;
                team::confine(&spec)?;
                Spec::Policy { team: Some(team.to_owned()), spec }
            }
            Some(ResourceKind::Exemption) => {
                // Here a dropped field would widen it, as when a template renders nothing.
                let narrowing = crate::exemption::NARROWING_FIELDS.map(|key| format!("/spec/{key}"));
                if let Some(path) = narrowing.into_iter().find(|path| node.at(path).is_some_and(Node::is_null)) {
                    return Err(Invalid::new(path, "it has no value; give one, or leave the field out"));
                }
                let spec: Box<ExemptionSpec> = read_typed(spec.root(), "/spec")?;
                spec.check()?;
                Spec::Exemption(spec)
            }
            Some(ResourceKind::WorkloadCheck) => {
                if name.len() > 63 || name.contains('.') {
                    return Err(Invalid::new(
                        "/metadata/name",
                        "an AdmissionCheck can name only parameters of up to 63 characters, with no dot",
                    ));
                }
                let spec: WorkloadCheckSpec = read_typed(spec.root(), "/spec")?;
                spec.check()?;
                Spec::Check(spec)
            }
            None => {
                let kinds = ResourceKind::ALL.map(ResourceKind::as_str).join(", ");
                return Err(Invalid::new("/kind", format!("expected one of {kinds}")));
            }
        };
        if let Spec::Policy { spec, .. } = &spec {
            spec.check()?;
        }
        if let Spec::Config(config) = &spec {
            Glob::check_namespaces(&config.bypass_namespaces, "/spec/bypassNamespaces")?;
        }
        Ok(Self { name: name.to_owned(), spec })
    }
}

/// The API server drops a field whose value is null, such as one with all its lines commented out.
/// A module's settings are its own, and in `verify` a dropped field would switch checking off.
fn without_nulls(node: Node<'_>, is_spec: bool) -> stile_values::Doc {
    stile_values::Doc::build(|out| match node.kind() {
        stile_values::Kind::List => {
            out.list(|out| node.items().for_each(|item| out.node(without_nulls(item, false).root())))
        }
        kind if kind == stile_values::Kind::Map || (is_spec && node.is_null()) => out.map(|out| {
            for (key, value) in node.entries().filter(|(_, value)| !value.is_null()) {
                match key {
                    "settings" | "verify" => out.key(key).node(value),
                    _ => out.key(key).node(without_nulls(value, false).root()),
                }
            }
        }),
        _ => out.node(node),
    })
}

/// Whether Kubernetes would take `name` for most kinds of object.
pub fn is_name(name: &str) -> bool {
    let is_end = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    let is_label = |label: &str| {
        !label.is_empty()
            && !label.starts_with('-')
            && !label.ends_with('-')
            && label.bytes().all(|byte| is_end(byte) || byte == b'-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use stile_values::Doc;

    use super::*;

    fn read(spec: Value) -> Result<Resource, String> {
        let resource =
            json!({"apiVersion": API_VERSION, "kind": "ClusterWasmPolicy", "metadata": {"name": "p"}, "spec": spec});
        Resource::read(Doc::from(resource).root()).map_err(|error| error.to_string())
    }

    #[test]
    fn errors_name_the_field() {
        for (key, value, expected) in [
            ("mode", json!("enforced"), "spec.mode: unknown variant `enforced`"),
            ("match", json!({"users": []}), "spec.match.users: unknown field `users`"),
            ("match", json!({"kinds": ["pods"]}), "spec.match.kinds[0]: \"pods\" is not a kind"),
            ("limits", json!({"memory": "2Gi"}), "spec.limits.memory: the limit is 1Gi"),
            ("limits", json!({"time": "0s"}), "spec.limits.time:"),
            ("modeOverrides", json!([{"mode": "warn"}]), "spec.modeOverrides[0]: give namespaces"),
        ] {
            let error = read(json!({"module": "builtin:x", key: value})).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
    }

    #[test]
    fn a_null_field_is_absent_except_in_settings() {
        let spec = json!({"module": "builtin:x", "match": {"kinds": null}, "mode": null, "settings": {"a": null}});
        let Spec::Policy { spec: policy, .. } = read(spec).unwrap().spec else { panic!("not a policy") };
        assert_eq!(policy.settings_json(), r#"{"a":null}"#);
    }
}
