//! The conversions that need no API server.

use serde::Deserialize;
use serde_json::{Value, json};
use stile_object::Request;
use stile_object::catalog::KnownKind;
use stile_values::Doc;

use super::VersionedResource;

/// The percentage of CPU that a HorizontalPodAutoscaler with no metric aims for.
const DEFAULT_UTILIZATION: u8 = 80;

/// The request for `wanted`, and why its objects are not converted, if they are not.
pub(super) fn request(
    request: &Request,
    sent: &VersionedResource,
    wanted: &VersionedResource,
    known: Option<&KnownKind>,
) -> (Request, Option<String>) {
    let mut fields = Value::deserialize(request.to_doc().root()).unwrap_or_default();
    let mut problem = None;
    fields["resource"] = json!({"group": wanted.group, "version": wanted.version, "resource": wanted.resource});
    // A subresource may carry a kind of its own, such as Scale.
    if request.head.group == sent.group && request.head.version == sent.version {
        fields["kind"] = json!({"group": wanted.group, "version": wanted.version, "kind": request.head.kind});
        for key in ["object", "oldObject"] {
            if fields[key].is_object() {
                fields[key]["apiVersion"] = wanted.api_version().into();
                problem = problem.or(object(&mut fields[key], wanted, known).err().map(str::to_owned));
            }
        }
    }
    match Request::read(Doc::from(fields).root()) {
        Ok(converted) => (converted, problem),
        Err(error) => (request.clone(), Some(error.to_string())),
    }
}

fn object(object: &mut Value, wanted: &VersionedResource, known: Option<&KnownKind>) -> Result<(), &'static str> {
    match known {
        Some(known) if known.converts_by_name => Ok(()),
        Some(known) if known.is("autoscaling", "HorizontalPodAutoscaler") && object["spec"].is_object() => {
            if wanted.version == "v1" {
                autoscaler_to_v1(object);
                Ok(())
            } else {
                autoscaler_to_v2(object)
            }
        }
        Some(_) => Err("only the API server can convert it"),
        None => Err("its CustomResourceDefinition is not known; give it with --context"),
    }
}

fn remove(parent: Option<&mut Value>, key: &str) -> Value {
    parent.and_then(Value::as_object_mut).and_then(|map| map.remove(key)).unwrap_or_default()
}

fn autoscaler_to_v2(object: &mut Value) -> Result<(), &'static str> {
    let mut annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    let holds_spec =
        |key: &str| matches!(key.strip_prefix("autoscaling.alpha.kubernetes.io/"), Some("behavior" | "metrics"));
    if annotations.any(|(key, _)| holds_spec(key)) {
        return Err("only the API server can convert the metrics and the behavior in its annotations");
    }
    remove(object.get_mut("status"), "currentCPUUtilizationPercentage");
    let percent = remove(object.get_mut("spec"), "targetCPUUtilizationPercentage");
    if object["spec"]["metrics"].is_null() {
        let percent = if percent.is_null() { DEFAULT_UTILIZATION.into() } else { percent };
        let target = json!({"type": "Utilization", "averageUtilization": percent});
        object["spec"]["metrics"] = json!([{"type": "Resource", "resource": {"name": "cpu", "target": target}}]);
    }
    Ok(())
}

/// What v1 has no field for is dropped, where the API server would keep it in annotations.
fn autoscaler_to_v1(object: &mut Value) {
    for (part, key) in [("spec", "behavior"), ("status", "conditions"), ("status", "currentMetrics")] {
        remove(object.get_mut(part), key);
    }
    let metrics = remove(object.get_mut("spec"), "metrics");
    let percent = match metrics.as_array().filter(|metrics| !metrics.is_empty()) {
        None => Some(DEFAULT_UTILIZATION.into()),
        Some(metrics) => metrics
            .iter()
            .filter(|metric| metric["resource"]["name"] == "cpu")
            .find_map(|metric| metric["resource"]["target"].get("averageUtilization").cloned()),
    };
    if let Some(percent) = percent {
        object["spec"]["targetCPUUtilizationPercentage"] = percent;
    }
}
