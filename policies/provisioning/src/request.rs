//! The objects that ask the autoscaler for a Workload's nodes.

use stile_policy::prelude::*;

use crate::settings::Settings;
use crate::shape;

pub const KIND: &str = "ProvisioningRequest";
const PARAMETER_PREFIX: &str = "provreq.kueue.x-k8s.io/";

pub struct Wanted {
    /// The request's.
    pub name: String,
    /// The PodTemplates, and then the request, which the autoscaler would fail without them.
    pub objects: Vec<Value>,
}

/// Pods that are asked for with one template.
struct Group<'r> {
    first_pod_set: &'r str,
    template: Value,
    count: u64,
}

/// The key of an annotation with which the API server would never take the request.
pub fn overlong_parameter<'r>(check: &'r Check) -> Result<Option<&'r str>> {
    for (key, value) in check.workload().get("metadata").get("annotations").entries()? {
        if key.starts_with(PARAMETER_PREFIX) && value.str()?.is_some_and(|text| text.chars().count() > 255) {
            return Ok(Some(key));
        }
    }
    Ok(None)
}

pub fn wanted(settings: &Settings, check: &Check, pod_sets: &[PodSet]) -> Result<Wanted> {
    let mut parameters = settings.parameters.clone();
    for (key, value) in check.workload().get("metadata").get("annotations").entries()? {
        if let Some(parameter) = key.strip_prefix(PARAMETER_PREFIX) {
            parameters.insert(parameter.into(), value.str()?.unwrap_or_default().into());
        }
    }
    let groups = groups(settings, pod_sets)?;
    let mut spec = json!({"provisioningClassName": settings.provisioning_class_name, "parameters": parameters});
    let shapes: Value = groups.iter().map(|group| json!([group.first_pod_set, group.count, group.template])).collect();
    let name = name(check, json!([spec, shapes]))?;

    let (mut objects, mut references) = (Vec::new(), Vec::new());
    for Group { first_pod_set, template, count } in groups {
        let named = json!({"name": format!("{name}-{}", shortened(first_pod_set, 63))});
        objects.push(json!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": named, "template": template}));
        references.push(json!({"podTemplateRef": named, "count": count}));
    }
    spec["podSets"] = references.into();
    objects
        .push(json!({"apiVersion": "autoscaling.x-k8s.io/v1", "kind": KIND, "metadata": {"name": name}, "spec": spec}));
    Ok(Wanted { name, objects })
}

fn groups<'r>(settings: &Settings, pod_sets: &[PodSet<'r>]) -> Result<Vec<Group<'r>>> {
    let mut groups = Vec::<Group>::new();
    for pod_set in pod_sets {
        let (template, count) = (shape::template(pod_set)?, pod_set.count().into());
        let is_like = |group: &&mut Group| {
            settings.pod_set_merge_policy.is_some_and(|policy| shape::can_merge(policy, &group.template, &template))
        };
        match groups.iter_mut().find(is_like) {
            Some(group) => group.count += count,
            None => groups.push(Group { first_pod_set: pod_set.name(), template, count }),
        }
    }
    Ok(groups)
}

/// A request cannot change, so other content has another name. Its at most 189 characters leave room for a pod set's.
fn name(check: &Check, content: Value) -> Result<String> {
    let text = |key| check.workload().get("metadata").get(key).str().map(Option::unwrap_or_default);
    let (workload, check_name) = (text("name")?, check.name()?);
    let hash = fnv1a(&json!([workload, text("uid")?, check_name, content]).to_string());
    Ok(format!("{}-{}-{}-{hash:08x}", shortened(workload, 105), shortened(check_name, 63), check.attempt()?))
}

/// A dash must not come to follow a dot.
fn shortened(name: &str, length: usize) -> &str {
    name.get(..length).unwrap_or(name).trim_end_matches(['.', '-'])
}

fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
