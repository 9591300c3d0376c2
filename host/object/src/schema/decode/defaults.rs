//! The defaults that depend on other fields, and the fields that are folded into others.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;
use stile_values::{Kind, Node, pointer};

use super::constants::without_version;
use super::draft::{Draft, is_empty};
use super::pod;

/// It runs on a struct as it was written, before the defaults of its fields.
pub(super) type Defaulter = fn(&mut Draft<'_>);

pub(super) fn of(name: &str) -> Option<Defaulter> {
    Some(match without_version(name)? {
        ("core", "Container" | "EphemeralContainer") => |it| pod::pull_policy(it, "/image", "/imagePullPolicy"),
        ("core", "ImageVolumeSource") => |it| pod::pull_policy(it, "/reference", "/pullPolicy"),
        ("core", "LimitRangeItem") => limit_range_item,
        ("core", "Namespace") => namespace,
        ("core", "NodeStatus") => |it| it.inherit("/allocatable", "/capacity"),
        ("core", "Pod") => pod::pod,
        ("core", "PodSpec") => pod::spec,
        ("core", "ReplicationController") => replication_controller,
        ("core", "Secret") => secret,
        ("core", "ServicePort") => service_port,
        ("core", "ServiceSpec") => service,
        ("core", "Volume") => pod::volume,
        ("apiextensions", "CustomResourceDefinition") => custom_resource_definition,
        ("apps", "DaemonSet") => |it| it.fill(TEMPLATE_GENERATION, "0"),
        ("apps", "DaemonSetUpdateStrategy" | "DeploymentStrategy") => rolling_update,
        ("apps", "StatefulSetSpec") => stateful_set,
        ("autoscaling", "HorizontalPodAutoscalerBehavior") => scaling_behavior,
        ("batch", "Job") => job,
        ("networking", "NetworkPolicySpec") => network_policy,
        ("rbac", "Subject") => subject,
        ("resource", "DeviceSubRequest" | "ExactDeviceRequest") => device_request,
        _ => return None,
    })
}

pub(super) const TEMPLATE_GENERATION: &str = "/metadata/annotations/deprecated.daemonset.template.generation";

fn limit_range_item(item: &mut Draft<'_>) {
    if item.text("/type") != "Container" {
        return;
    }
    // Of the sources for one resource, the last wins.
    for (to, sources) in [("/default", &["/max"][..]), ("/defaultRequest", &["/min", "/max", "/default"])] {
        for source in sources.iter().chain([&to]) {
            item.at(source).entries().for_each(|(name, amount)| item.copy(&pointer::join(to, name), amount));
        }
    }
}

fn namespace(namespace: &mut Draft<'_>) {
    if namespace.has("/metadata/name") {
        namespace.copy("/metadata/labels/kubernetes.io~1metadata.name", namespace.at("/metadata/name"));
    }
}

fn replication_controller(controller: &mut Draft<'_>) {
    controller.inherit("/spec/selector", "/spec/template/metadata/labels");
    controller.inherit("/metadata/labels", "/spec/template/metadata/labels");
}

fn secret(secret: &mut Draft<'_>) {
    let plain = secret.at("/stringData");
    let is_text = |(_, value): (&str, Node<'_>)| matches!(value.kind(), Kind::String | Kind::Null);
    if plain.kind() == Kind::Map && plain.entries().all(is_text) {
        for (key, value) in plain.entries() {
            secret.set(&pointer::join("/data", key), BASE64_STANDARD.encode(value.as_str().unwrap_or_default()));
        }
        secret.clear("/stringData");
    }
}

fn service_port(port: &mut Draft<'_>) {
    if !port.has("/targetPort") || port.at("/targetPort").as_i64() == Some(0) {
        port.copy("/targetPort", port.at("/port"));
    }
}

fn service(spec: &mut Draft<'_>) {
    match spec.text("/sessionAffinity") {
        "" | "None" => spec.clear("/sessionAffinityConfig"),
        "ClientIP" => spec.fill("/sessionAffinityConfig/clientIP/timeoutSeconds", 10800),
        _ => {}
    }
    let exposure = spec.text("/type");
    if exposure == "ExternalName" {
        return;
    }
    spec.fill("/internalTrafficPolicy", "Cluster");
    if matches!(exposure, "LoadBalancer" | "NodePort") || !is_empty(spec.at("/externalIPs")) {
        spec.fill("/externalTrafficPolicy", "Cluster");
    }
    if exposure == "LoadBalancer" {
        spec.fill("/allocateLoadBalancerNodePorts", true);
    }
}

fn custom_resource_definition(definition: &mut Draft<'_>) {
    let kind = definition.text("/spec/names/kind");
    if !kind.is_empty() {
        definition.fill("/spec/names/singular", kind.to_lowercase());
        definition.fill("/spec/names/listKind", format!("{kind}List"));
    }
    let mut versions = definition.at("/spec/versions").items();
    let stored = versions.find(|version| version.get("storage").and_then(Node::as_bool) == Some(true));
    if let Some(version) = stored.filter(|_| is_empty(definition.at("/status/storedVersions"))) {
        definition.set("/status/storedVersions", json!([version.str_at("/name")]));
    }
}

fn rolling_update(strategy: &mut Draft<'_>) {
    if matches!(strategy.text("/type"), "" | "RollingUpdate") {
        strategy.fill("/type", "RollingUpdate");
        strategy.fill("/rollingUpdate", json!({}));
    }
}

fn stateful_set(spec: &mut Draft<'_>) {
    if !spec.has("/updateStrategy/type") {
        spec.set("/updateStrategy/type", "RollingUpdate");
        spec.fill("/updateStrategy/rollingUpdate", json!({}));
    }
    for index in 0..spec.at("/volumeClaimTemplates").items().count() {
        spec.set(&format!("/volumeClaimTemplates/{index}/apiVersion"), "v1");
        spec.set(&format!("/volumeClaimTemplates/{index}/kind"), "PersistentVolumeClaim");
    }
}

fn scaling_behavior(behavior: &mut Draft<'_>) {
    let policy = |unit: &str, value: u32| json!({"type": unit, "value": value, "periodSeconds": 15});
    behavior.fill("/scaleUp/stabilizationWindowSeconds", 0);
    behavior.fill("/scaleUp/policies", [policy("Pods", 4), policy("Percent", 100)]);
    behavior.fill("/scaleDown/policies", [policy("Percent", 100)]);
}

/// A CronJob's template gets none of these.
fn job(job: &mut Draft<'_>) {
    if !job.has("/spec/parallelism") {
        job.fill("/spec/completions", 1);
        job.set("/spec/parallelism", 1);
    }
    job.fill("/spec/backoffLimit", if job.has("/spec/backoffLimitPerIndex") { i32::MAX } else { 6 });
    job.fill("/spec/completionMode", "NonIndexed");
    job.fill("/spec/manualSelector", false);
    job.fill("/spec/suspend", false);
    let replacement = if job.has("/spec/podFailurePolicy") { "Failed" } else { "TerminatingOrFailed" };
    job.fill("/spec/podReplacementPolicy", replacement);
    job.inherit("/metadata/labels", "/spec/template/metadata/labels");
}

fn network_policy(spec: &mut Draft<'_>) {
    if is_empty(spec.at("/policyTypes")) {
        let types = if is_empty(spec.at("/egress")) { json!(["Ingress"]) } else { json!(["Ingress", "Egress"]) };
        spec.set("/policyTypes", types);
    }
}

fn subject(subject: &mut Draft<'_>) {
    if matches!(subject.text("/kind"), "User" | "Group") {
        subject.fill("/apiGroup", "rbac.authorization.k8s.io");
    }
}

fn device_request(request: &mut Draft<'_>) {
    request.fill("/allocationMode", "ExactCount");
    if matches!(request.text("/allocationMode"), "" | "ExactCount") && request.at("/count").as_i64().unwrap_or(0) == 0 {
        request.set("/count", 1);
    }
}
