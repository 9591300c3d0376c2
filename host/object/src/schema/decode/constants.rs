//! The defaults that depend on nothing, beside those that the table has.

use stile_values::Doc;

const CONTAINERS: &[&str] = &["core.Container", "core.EphemeralContainer"];
const WEBHOOKS: &[&str] = &["admissionregistration.MutatingWebhook", "admissionregistration.ValidatingWebhook"];
const MATCHERS: &[&str] = &[
    "admissionregistration.MatchResources",
    "admissionregistration.MutatingWebhook",
    "admissionregistration.ValidatingWebhook",
];
const FILE_VOLUMES: &[&str] = &[
    "core.ConfigMapVolumeSource",
    "core.DownwardAPIVolumeSource",
    "core.ProjectedVolumeSource",
    "core.SecretVolumeSource",
];
const SERVICE_REFERENCES: &[&str] =
    &["admissionregistration.ServiceReference", "apiextensions.ServiceReference", "apiregistration.ServiceReference"];

/// Structs in any version, a field of theirs, and its default in JSON.
pub(super) const CONSTANTS: &[(&[&str], &str, &str)] = &[
    (CONTAINERS, "terminationMessagePath", r#""/dev/termination-log""#),
    (CONTAINERS, "terminationMessagePolicy", r#""File""#),
    (FILE_VOLUMES, "defaultMode", "420"),
    (&["core.EndpointPort", "discovery.EndpointPort", "networking.NetworkPolicyPort"], "protocol", r#""TCP""#),
    (&["core.HTTPGetAction"], "path", r#""/""#),
    (&["core.HTTPGetAction"], "scheme", r#""HTTP""#),
    (&["core.HostPathVolumeSource"], "type", r#""""#),
    (&["core.NamespaceStatus"], "phase", r#""Active""#),
    (&["core.ObjectFieldSelector"], "apiVersion", r#""v1""#),
    (&["core.PersistentVolumeClaimSpec", "core.PersistentVolumeSpec"], "volumeMode", r#""Filesystem""#),
    (&["core.PersistentVolumeClaimStatus", "core.PersistentVolumeStatus"], "phase", r#""Pending""#),
    (&["core.PersistentVolumeSpec"], "persistentVolumeReclaimPolicy", r#""Retain""#),
    (&["core.PodSpec"], "dnsPolicy", r#""ClusterFirst""#),
    (&["core.PodSpec"], "restartPolicy", r#""Always""#),
    (&["core.PodSpec"], "schedulerName", r#""default-scheduler""#),
    (&["core.PodSpec"], "securityContext", "{}"),
    (&["core.PodSpec"], "terminationGracePeriodSeconds", "30"),
    (&["core.Probe"], "failureThreshold", "3"),
    (&["core.Probe"], "periodSeconds", "10"),
    (&["core.Probe"], "successThreshold", "1"),
    (&["core.Probe"], "timeoutSeconds", "1"),
    (&["core.Secret"], "type", r#""Opaque""#),
    (&["core.ServiceAccountTokenProjection"], "expirationSeconds", "3600"),
    (&["core.ServiceSpec"], "sessionAffinity", r#""None""#),
    (&["core.ServiceSpec"], "type", r#""ClusterIP""#),
    (&["apps.DeploymentSpec", "apps.ReplicaSetSpec", "apps.StatefulSetSpec"], "replicas", "1"),
    (&["apps.DaemonSetSpec", "apps.DeploymentSpec", "apps.StatefulSetSpec"], "revisionHistoryLimit", "10"),
    (&["apps.DeploymentSpec"], "progressDeadlineSeconds", "600"),
    (&["apps.RollingUpdateDaemonSet"], "maxSurge", "0"),
    (&["apps.RollingUpdateDaemonSet"], "maxUnavailable", "1"),
    (&["apps.RollingUpdateDeployment"], "maxSurge", r#""25%""#),
    (&["apps.RollingUpdateDeployment"], "maxUnavailable", r#""25%""#),
    (&["apps.RollingUpdateStatefulSetStrategy"], "partition", "0"),
    (&["apps.StatefulSetPersistentVolumeClaimRetentionPolicy"], "whenDeleted", r#""Retain""#),
    (&["apps.StatefulSetPersistentVolumeClaimRetentionPolicy"], "whenScaled", r#""Retain""#),
    (&["apps.StatefulSetSpec"], "persistentVolumeClaimRetentionPolicy", "{}"),
    (&["apps.StatefulSetSpec"], "podManagementPolicy", r#""OrderedReady""#),
    (&["autoscaling.HorizontalPodAutoscalerSpec"], "minReplicas", "1"),
    (&["autoscaling.HorizontalPodAutoscalerSpec"], "targetCPUUtilizationPercentage", "80"),
    (
        &["autoscaling.HorizontalPodAutoscalerSpec"],
        "metrics",
        r#"[{"type":"Resource","resource":{"name":"cpu","target":{"type":"Utilization","averageUtilization":80}}}]"#,
    ),
    (&["autoscaling.HPAScalingRules"], "selectPolicy", r#""Max""#),
    (&["batch.CronJobSpec"], "concurrencyPolicy", r#""Allow""#),
    (&["batch.CronJobSpec"], "failedJobsHistoryLimit", "1"),
    (&["batch.CronJobSpec"], "successfulJobsHistoryLimit", "3"),
    (&["batch.CronJobSpec"], "suspend", "false"),
    (&["batch.PodFailurePolicyOnPodConditionsPattern"], "status", r#""True""#),
    (MATCHERS, "matchPolicy", r#""Equivalent""#),
    (MATCHERS, "namespaceSelector", "{}"),
    (MATCHERS, "objectSelector", "{}"),
    (WEBHOOKS, "failurePolicy", r#""Fail""#),
    (WEBHOOKS, "timeoutSeconds", "10"),
    (SERVICE_REFERENCES, "port", "443"),
    (&["admissionregistration.MutatingAdmissionPolicySpec"], "failurePolicy", r#""Fail""#),
    (&["admissionregistration.MutatingWebhook"], "reinvocationPolicy", r#""Never""#),
    (&["admissionregistration.NamedRuleWithOperations", "admissionregistration.RuleWithOperations"], "scope", r#""*""#),
    (&["admissionregistration.ValidatingAdmissionPolicySpec"], "failurePolicy", r#""Fail""#),
    (&["apiextensions.CustomResourceDefinitionSpec"], "conversion", r#"{"strategy":"None"}"#),
    (&["discovery.EndpointPort"], "name", r#""""#),
    (&["flowcontrol.ExemptPriorityLevelConfiguration"], "lendablePercent", "0"),
    (&["flowcontrol.ExemptPriorityLevelConfiguration"], "nominalConcurrencyShares", "0"),
    (&["flowcontrol.FlowSchemaSpec"], "matchingPrecedence", "1000"),
    (&["flowcontrol.LimitedPriorityLevelConfiguration"], "lendablePercent", "0"),
    (&["flowcontrol.LimitedPriorityLevelConfiguration"], "nominalConcurrencyShares", "30"),
    (&["flowcontrol.QueuingConfiguration"], "handSize", "8"),
    (&["flowcontrol.QueuingConfiguration"], "queueLengthLimit", "50"),
    (&["flowcontrol.QueuingConfiguration"], "queues", "64"),
    (&["networking.IngressClassParametersReference"], "scope", r#""Cluster""#),
    (&["rbac.RoleRef"], "apiGroup", r#""rbac.authorization.k8s.io""#),
    (&["scheduling.PriorityClass"], "preemptionPolicy", r#""PreemptLowerPriority""#),
    (&["storage.CSIDriverSpec"], "attachRequired", "true"),
    (&["storage.CSIDriverSpec"], "fsGroupPolicy", r#""ReadWriteOnceWithFSType""#),
    (&["storage.CSIDriverSpec"], "podInfoOnMount", "false"),
    (&["storage.CSIDriverSpec"], "requiresRepublish", "false"),
    (&["storage.CSIDriverSpec"], "seLinuxMount", "false"),
    (&["storage.CSIDriverSpec"], "storageCapacity", "false"),
    (&["storage.CSIDriverSpec"], "volumeLifecycleModes", r#"["Persistent"]"#),
    (&["storage.StorageClass"], "reclaimPolicy", r#""Delete""#),
    (&["storage.StorageClass"], "volumeBindingMode", r#""Immediate""#),
];

/// The package and the name of a struct such as `core/v1.PodSpec`.
pub(super) fn without_version(name: &str) -> Option<(&str, &str)> {
    Some((name.split_once('/')?.0, name.split_once('.')?.1))
}

pub(super) fn of(name: &str, field: &str) -> Option<Doc> {
    let is_it = |known: &&str| known.split_once('.') == without_version(name);
    let (.., json) = CONSTANTS.iter().find(|(structs, known, _)| *known == field && structs.iter().any(is_it))?;
    Some(Doc::parse(json).expect("defaults are JSON"))
}
