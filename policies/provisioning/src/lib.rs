//! Holds a Kueue Workload until the cluster autoscaler has provisioned its nodes.

mod request;
mod settings;
mod shape;
#[cfg(test)]
mod tests;

use stile_policy::prelude::*;

use crate::request::Wanted;
use crate::settings::Settings;

fn check(settings: &Settings, check: &Check) -> Result<Answer> {
    let mut pod_sets = Vec::new();
    for pod_set in check.pod_sets()? {
        if pod_set.count() > 0 && shape::uses_any(&pod_set, &settings.managed_resources)? {
            pod_sets.push(pod_set);
        }
    }
    // The Pods name the request that made the check ready, so it stays, whatever the settings and the attempt are now.
    if check.is_ready()? || check.is_admitted()? {
        match find_request(check, None)? {
            Some(request) => return follow(settings, check, &request, &pod_sets),
            None if check.is_admitted()? => return Ok(Answer::ready()),
            None => {}
        }
    }
    if pod_sets.is_empty() {
        return Ok(Answer::ready().objects(Vec::new()));
    }
    if let Some(key) = request::overlong_parameter(check)? {
        return Ok(Answer::rejected(format!(
            "the annotation {key} is longer than a parameter's limit of 255 characters"
        )));
    }
    let Wanted { name, objects } = request::wanted(settings, check, &pod_sets)?;
    let answer = match find_request(check, Some(&name))? {
        Some(request) => follow(settings, check, &request, &pod_sets)?,
        None => Answer::pending(waiting_for(&name)),
    };
    Ok(answer.objects(objects))
}

fn find_request<'r>(check: &'r Check, name: Option<&str>) -> Result<Option<Field<'r>>> {
    for object in check.objects()? {
        let is_named = name.is_none() || object.get("metadata").get("name").str()? == name;
        if is_named && object.get("kind").str()? == Some(request::KIND) {
            return Ok(Some(object));
        }
    }
    Ok(None)
}

fn waiting_for(name: &str) -> String {
    format!("waiting for the ProvisioningRequest {name}")
}

#[derive(Deserialize)]
struct Condition<'r> {
    r#type: &'r str,
    status: &'r str,
    #[serde(default)]
    message: &'r str,
}

impl Condition<'_> {
    fn explaining(&self, event: &str) -> String {
        if self.message.is_empty() { event.into() } else { format!("{event}: {}", self.message) }
    }
}

/// What the autoscaler's conditions come to. Several can be true, and the first here counts.
fn follow(settings: &Settings, check: &Check, request: &Field, pod_sets: &[PodSet]) -> Result<Answer> {
    let name = request.get("metadata").get("name").str()?.unwrap_or_default();
    let conditions: Vec<Condition> = request.get("status").get("conditions").parse()?.unwrap_or_default();
    let reported = |r#type| conditions.iter().find(|condition| condition.r#type == r#type);
    let holds = |r#type| reported(r#type).filter(|condition| condition.status == "True");
    Ok(if let Some(failed) = holds("Failed") {
        Answer::retry(failed.explaining("provisioning failed"))
    } else if let Some(revoked) = holds("CapacityRevoked") {
        Answer::rejected(revoked.explaining("the capacity was revoked"))
    } else if check.is_admitted()? {
        // A booking only keeps nodes for Pods that are still to come.
        Answer::ready()
    } else if let Some(expired) = holds("BookingExpired") {
        Answer::retry(expired.explaining("the booking expired"))
    } else if let Some(provisioned) = holds("Provisioned") {
        let ready = Answer::ready().message(provisioned.message);
        pod_sets.iter().try_fold(ready, |answer, pod_set| {
            update(settings, request, name, pod_set).map(|update| answer.update(update))
        })?
    } else if let Some(progress) = holds("Accepted").and(reported("Provisioned")) {
        Answer::pending(progress.explaining(&waiting_for(name)))
    } else {
        Answer::pending(waiting_for(name))
    })
}

/// Ties a pod set's Pods to the nodes that were provisioned.
fn update(settings: &Settings, request: &Field, name: &str, pod_set: &PodSet) -> Result<PodSetUpdate> {
    let class = request.get("spec").get("provisioningClassName").str()?.unwrap_or(&settings.provisioning_class_name);
    let mut update = PodSetUpdate::of(pod_set.name())
        .annotation("autoscaling.x-k8s.io/consume-provisioning-request", name)
        .annotation("autoscaling.x-k8s.io/provisioning-class-name", class);
    let details = request.get("status").get("provisioningClassDetails");
    for selector in &settings.pod_set_updates.node_selector {
        if let Some(value) = details.get(&selector.value_from_provisioning_class_detail).str()? {
            update = update.node_selector(&selector.key, value);
        }
    }
    Ok(update)
}

policy! {
    settings: Settings,
    capabilities: ["create:core/PodTemplate", "create:autoscaling.x-k8s.io/ProvisioningRequest"],
    check_settings: Settings::check,
    check: check,
}
