//! The grants that an object holds, in words.

use stile_exemption::{Grant, grant_in};
use stile_object::WorkloadRef;
use stile_pipeline::{HOST_POLICY, Pipeline};
use stile_report::ObjectReport;
use stile_values::{Node, pointer};

/// One line for each grant of `object`, which is `verdict`'s or what became of it. Without `has_keys`, nothing shows who
/// signed a grant that the request came with.
pub fn describe(pipeline: &Pipeline, verdict: &ObjectReport<'_>, object: Node<'_>, has_keys: bool) -> Vec<String> {
    let (request, head) = (&verdict.request, &verdict.request.head);
    let given = request.object.iter().chain(&request.old_object);
    let given: Vec<&str> =
        given.flat_map(|given| held(pipeline, verdict, given.root())).map(|(_, text)| text).collect();
    let describe = |(path, text): (String, &str)| {
        let Some(Grant { user, workload, exemptions, .. }) =
            Grant::verify(text, &pipeline.exemption_set().keys, &head.namespace)
        else {
            return "one that these keys did not sign for this namespace; see --grant-key".into();
        };
        let names: Vec<&str> = exemptions.iter().map(|exemption| &*exemption.name).collect();
        let claim = format!("issued to {user} for {workload}, under the Exemption {}", names.join(", "));
        let mut refusals = verdict.findings().filter(|finding| finding.policy == HOST_POLICY);
        let is_refused = refusals.any(|finding| finding.path.is_some_and(|at| pointer::below(at, &path).is_some()));
        let is_bare_pod = head.is("", "Pod") && WorkloadRef::controller_of(object).is_none();
        let misplaced = if is_refused || is_bare_pod { "; it does not count here" } else { "" };
        if has_keys || !given.contains(&text) {
            format!("{claim}{misplaced}")
        } else {
            format!("unverified without --grant-key; it claims to be {claim}{misplaced}")
        }
    };
    held(pipeline, verdict, object).into_iter().map(describe).collect()
}

/// The grant of a Pod, or of each template of a workload, with its holder's path.
pub fn held<'a>(pipeline: &Pipeline, verdict: &ObjectReport<'_>, object: Node<'a>) -> Vec<(String, &'a str)> {
    let head = &verdict.request.head;
    let templates = pipeline.workloads().templates(&head.group, &head.kind, object).into_iter();
    let pod = head.is("", "Pod").then(|| (String::new(), object));
    let holders = templates.map(|template| (template.path, template.node)).chain(pod);
    holders.filter_map(|(path, holder)| Some((path, grant_in(holder)?))).collect()
}
