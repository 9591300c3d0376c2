//! The capability `podPolicies`: what the ordinary policies would say to a pod set's Pods.

use std::time::Instant;

use serde_json::{Value, json};
use stile_object::workload::Template;
use stile_object::{Request, Requester, Submission};
use stile_pipeline::{Effect, Phase, Pipeline, Violation};
use stile_values::{Doc, Edit, Node, apply};

use crate::Workload;
use crate::input::PodSet;
use crate::workload::{items, text};

/// A list of `{policy, rule, path, message}`. An error if a policy that could refuse the Pod gave no verdict, or
/// refuses it only for now.
pub(crate) async fn refusals(
    pipeline: &Pipeline,
    workload: Workload<'_>,
    pod_set: &PodSet<'_>,
    deadline: Instant,
) -> Result<Doc, String> {
    let owners = workload.0.at("/metadata/ownerReferences").unwrap_or(Node::NULL);
    // Such Pods exist already, so they have been judged, and with their real requester.
    if items(owners, "").any(|owner| (text(owner, "/apiVersion"), text(owner, "/kind")) == ("v1", "Pod")) {
        return Ok(json!([]).into());
    }
    let template = Template { path: String::new(), node: pod_set.template.root() };
    let pod = template.build_pod(Node::NULL, workload.name(), workload.namespace());
    let pod = apply(pod.root(), &[Edit::set("/metadata/ownerReferences", owners.to_doc())]).unwrap_or(pod);
    // As from the job's controller, so that Exemptions and grants count as they will for the real Pods. Whoever
    // forges a Workload gains nothing by that: the webhook judges those too.
    let requester = &Requester { username: "system:kube-controller-manager".into(), groups: Vec::new() };
    let submission =
        Submission { object: pod.root(), old_object: None, namespace: Some(workload.namespace()), requester };
    let request = Request::submit(&submission).map_err(|error| format!("the pod set {}: {error}", pod_set.name))?;
    let decision = pipeline.review(&request.undecoded(), Phase::Both, Some(deadline)).await;

    // A rule that looks at other objects, such as a quota, may well pass later, and a rejection is for good.
    let may_pass = |found: &&Violation| {
        pipeline
            .policies()
            .iter()
            .any(|loaded| loaded.name == found.policy && !loaded.spec.capabilities.lookup.is_empty())
    };
    let denied = decision.violations.iter().filter(|violation| violation.effect == Effect::Denied);
    let (passing, lasting): (Vec<&Violation>, Vec<&Violation>) = denied.partition(may_pass);
    let failed = decision.errors.iter().find(|error| error.effect == Effect::Denied);
    match (passing.first(), failed) {
        (Some(found), _) if lasting.is_empty() => {
            Err(format!("its Pods would be refused for now, by {}/{}", found.policy, found.rule))
        }
        (_, Some(error)) if lasting.is_empty() => Err(format!("the policy {} failed: {}", error.policy, error.message)),
        _ => {
            let entry = |found: &Violation| json!({"policy": &*found.policy, "rule": found.rule, "path": found.path, "message": found.message});
            Ok(lasting.into_iter().map(entry).collect::<Value>().into())
        }
    }
}
