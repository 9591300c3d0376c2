//! Writes the schemas of the built-in kinds as an OpenAPI v3 document, like those that a cluster serves, less
//! everything that the schema check does not read.

use std::error::Error;
use std::path::PathBuf;

use k8s_openapi::Resource;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

const KIND_KEY: &str = "x-kubernetes-group-version-kind";
const KEPT_KEYS: [&str; 7] =
    ["$ref", "additionalProperties", "format", "items", "properties", "type", "x-kubernetes-int-or-string"];

macro_rules! add_kinds {
    ($bundle:ident: $($($module:ident)::+ => [$($kind:ident),+],)+) => {$({
        use k8s_openapi::$($module)::+ as module;
        $($bundle.add::<module::$kind>();)+
    })+};
}

struct Bundle {
    generator: SchemaGenerator,
    /// The name of each kind's schema, with its group, version and kind.
    kinds: Vec<(String, Value)>,
}

impl Bundle {
    fn add<K: Resource + JsonSchema>(&mut self) {
        self.generator.subschema_for::<K>();
        let kind = json!([{"group": K::GROUP, "version": K::VERSION, "kind": K::KIND}]);
        self.kinds.push((K::schema_name().into_owned(), kind));
    }

    fn finish(mut self) -> Value {
        let mut schemas: Map<String, Value> = self.generator.take_definitions(false);
        schemas.values_mut().for_each(prune);
        for (name, kind) in self.kinds {
            schemas[&name][KIND_KEY] = kind;
        }
        json!({"components": {"schemas": schemas}})
    }
}

fn prune(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, _| KEPT_KEYS.contains(&key.as_str()));
    for (key, value) in schema {
        match value {
            Value::Object(properties) if key == "properties" => properties.values_mut().for_each(prune),
            _ => prune(value),
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let mut bundle = Bundle { generator: SchemaSettings::openapi3().into_generator(), kinds: Vec::new() };
    add_kinds! { bundle:
        api::admissionregistration::v1 => [
            MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding, MutatingWebhookConfiguration,
            ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding, ValidatingWebhookConfiguration
        ],
        api::admissionregistration::v1alpha1 => [MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding],
        api::admissionregistration::v1beta1 => [MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding],
        api::apiserverinternal::v1alpha1 => [StorageVersion],
        api::apps::v1 => [ControllerRevision, DaemonSet, Deployment, ReplicaSet, StatefulSet],
        api::authentication::v1 => [SelfSubjectReview, TokenRequest, TokenReview],
        api::authorization::v1 => [
            LocalSubjectAccessReview, SelfSubjectAccessReview, SelfSubjectRulesReview, SubjectAccessReview
        ],
        api::autoscaling::v1 => [HorizontalPodAutoscaler, Scale],
        api::autoscaling::v2 => [HorizontalPodAutoscaler],
        api::batch::v1 => [CronJob, Job],
        api::certificates::v1 => [CertificateSigningRequest, ClusterTrustBundle, PodCertificateRequest],
        api::certificates::v1beta1 => [ClusterTrustBundle, PodCertificateRequest],
        api::coordination::v1 => [Lease],
        api::coordination::v1alpha2 => [LeaseCandidate],
        api::coordination::v1beta1 => [LeaseCandidate],
        api::core::v1 => [
            Binding, ComponentStatus, ConfigMap, Endpoints, Event, LimitRange, Namespace, Node, PersistentVolume,
            PersistentVolumeClaim, Pod, PodTemplate, ReplicationController, ResourceQuota, Secret, Service,
            ServiceAccount
        ],
        api::discovery::v1 => [EndpointSlice],
        api::events::v1 => [Event],
        api::flowcontrol::v1 => [FlowSchema, PriorityLevelConfiguration],
        api::lifecycle::v1alpha1 => [Eviction, EvictionRequest],
        api::networking::v1 => [Ingress, IngressClass, IPAddress, NetworkPolicy, ServiceCIDR],
        api::node::v1 => [RuntimeClass],
        api::policy::v1 => [Eviction, PodDisruptionBudget],
        api::rbac::v1 => [ClusterRole, ClusterRoleBinding, Role, RoleBinding],
        api::resource::v1 => [DeviceClass, DeviceTaintRule, ResourceClaim, ResourceClaimTemplate, ResourceSlice],
        api::resource::v1alpha3 => [DeviceTaintRule, ResourcePoolStatusRequest],
        api::resource::v1beta1 => [DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice],
        api::resource::v1beta2 => [DeviceClass, DeviceTaintRule, ResourceClaim, ResourceClaimTemplate, ResourceSlice],
        api::scheduling::v1 => [PriorityClass],
        api::scheduling::v1alpha3 => [CompositePodGroup, PodGroup, Workload],
        api::scheduling::v1beta1 => [PodGroup, Workload],
        api::storage::v1 => [
            CSIDriver, CSINode, CSIStorageCapacity, StorageClass, VolumeAttachment, VolumeAttributesClass
        ],
        api::storagemigration::v1 => [StorageVersionMigration],
        api::storagemigration::v1beta1 => [StorageVersionMigration],
        apiextensions_apiserver::pkg::apis::apiextensions::v1 => [CustomResourceDefinition],
        kube_aggregator::pkg::apis::apiregistration::v1 => [APIService],
    }
    let out_dir = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    Ok(std::fs::write(out_dir.join("openapi.json"), bundle.finish().to_string())?)
}
