//! Whether a grant counts where it is found.

use stile_api::Operation;
use stile_object::workload::Template;
use stile_object::{Request, WorkloadRef};
use stile_values::Node;

use super::template::{GRANT_PATH, differ_only_in_grant, differ_only_in_placement, grant_in, has_digest};
use super::{GRANT_ANNOTATION, Grant, GrantRefusal};
use crate::controllers::{Trust, is_kubernetes, is_placed_by_kueue, is_queued};
use crate::{Identity, templates_written_by};

pub(super) fn verify(identity: &Identity<'_>, text: &str, request: &Request) -> Option<Grant> {
    Grant::verify(text, &identity.env.exemption_set.keys, &request.head.namespace)
}

/// The grant that a controller has copied into the object that it creates.
pub fn inherited_grant(identity: &Identity<'_>, request: &Request) -> Option<Grant> {
    // Under `existing: deny`, a controller could otherwise not adopt its Pod, or take a finalizer off it.
    let is_bookkeeping = request.head.is("", "Pod")
        && request.old_object.as_ref().is_some_and(|old| {
            ["/spec", "/metadata/annotations"].iter().all(|part| old.root().at(part) == request.subject().at(part))
        });
    if !(request.head.operation == Operation::Create || is_bookkeeping)
        || (identity.trust == Trust::None && !identity.is_stored)
    {
        return None;
    }
    if !request.head.is("", "Pod") {
        let templates = templates_written_by(identity.env.workloads, request);
        return templates.iter().find_map(|template| judge_grant(identity, request, template).ok().flatten());
    }
    // A Pod never equals its template, so here the controller's word has to do.
    let grant = verify(identity, grant_in(request.subject())?, request)?;
    let is_from_owner = || identity.lineage.get(1).is_some_and(|owner| owner.is_of_kind(&grant.workload));
    (identity.trust == Trust::AnyKind || (identity.trust == Trust::OwnKind && is_from_owner())).then_some(grant)
}

/// Whether a controller's Pod has a grant that no key verifies.
pub(crate) fn has_unknown_signature(identity: &Identity<'_>, request: &Request) -> bool {
    identity.trust != Trust::None
        && request.head.is("", "Pod")
        && grant_in(request.subject()).is_some_and(|text| verify(identity, text, request).is_none())
}

/// The grant that counts for a template's Pods. One that has no business there refuses the request.
pub fn admit_grant(
    identity: &Identity<'_>,
    request: &Request,
    template: &Template<'_>,
) -> Result<Option<Grant>, GrantRefusal> {
    judge_grant(identity, request, template).map_err(|problem| {
        let message = if identity.is_stored {
            format!(
                "this grant {problem}; review the template, and have it changed or restarted, which settles its grant"
            )
        } else {
            format!("this grant {problem}; remove the annotation {GRANT_ANNOTATION} from the template")
        };
        GrantRefusal { path: format!("{}{GRANT_PATH}", template.path), message }
    })
}

fn judge_grant(
    identity: &Identity<'_>,
    request: &Request,
    template: &Template<'_>,
) -> Result<Option<Grant>, &'static str> {
    let Some(text) = grant_in(template.node) else { return Ok(None) };
    let grant = verify(identity, text, request);
    let old = request.old_object.as_ref().and_then(|old| old.root().at(&template.path));
    if old.is_some_and(|old| grant_in(old) == Some(text) && keeps_grant(identity, request, old, template.node)) {
        return Ok(grant);
    }
    let is_controller = identity.trust != Trust::None;
    let Some(grant) = grant else {
        // It gives nothing, and a controller cannot take it out: after a lost key, a CronJob must still run.
        return if is_controller { Ok(None) } else { Err("was not signed by this Stile for this namespace") };
    };
    let fits = if is_own(identity, &grant, request, template) {
        // Even with the same name and template, a new workload is not the one that it was issued for.
        request.old_object.is_some() || identity.is_stored || grant.user == request.head.username()
    } else if is_controller {
        // Asked to roll back, the Deployment controller takes the template of any ReplicaSet that it has adopted.
        let is_brought_in = old.is_some_and(|old| grant_in(old) != Some(text));
        !(is_brought_in && is_kubernetes(request.head.username())) && is_copy(identity, &grant, request, template)
    } else {
        // Kueue may have added to the template since the grant was issued.
        identity.is_stored
            && is_queued(identity.env, request)
            && request.subject().at("/spec/suspend").is_some()
            && names(&grant, &WorkloadRef::of(request))
    };
    if fits { Ok(Some(grant)) } else { Err("was issued for another workload, template or requester") }
}

/// Whether a controller has taken `template` from the workload that `grant` was issued for.
fn is_copy(identity: &Identity<'_>, grant: &Grant, request: &Request, template: &Template<'_>) -> bool {
    let is_exact = has_digest(request, template.node, &grant.template);
    let Some(owner) = identity.lineage.get(1) else { return is_exact };
    if owner.is_of_kind(&grant.workload) {
        // Another webhook may change a copy, but a Deployment would disown a ReplicaSet that stayed changed.
        let must_be_exact = identity.is_stored && request.head.is("apps", "ReplicaSet") && owner.kind == "Deployment";
        return names(grant, owner) && (is_exact || !must_be_exact);
    }
    // A custom kind may make a Deployment or a CronJob, whose own copy was judged when it was written.
    let is_passed_on = owner.is_built_in() && !grant.workload.is_built_in();
    is_exact || (is_passed_on && identity.trust == Trust::AnyKind)
}

fn keeps_grant(identity: &Identity<'_>, request: &Request, old: Node<'_>, new: Node<'_>) -> bool {
    let mut versions = request.object.iter().chain(&request.old_object);
    let is_suspended = versions.any(|object| object.root().at("/spec/suspend").and_then(Node::as_bool) == Some(true));
    let may_place = is_suspended && (identity.trust == Trust::AnyKind || is_placed_by_kueue(identity.env, request));
    differ_only_in_grant(old, new) || (may_place && differ_only_in_placement(old, new))
}

/// Whether `grant` was issued for this template, in a workload of this kind and name.
pub(super) fn is_own(identity: &Identity<'_>, grant: &Grant, request: &Request, template: &Template<'_>) -> bool {
    let has_name = if grant.is_generated {
        // Many workloads can share a generateName, so such a grant cannot be brought in by an UPDATE.
        let had_it =
            |old: Node<'_>| old.at(&template.path).and_then(grant_in).and_then(|text| verify(identity, text, request));
        request.subject().str_at("/metadata/generateName") == Some(&grant.workload.name)
            && request.old_object.as_ref().is_none_or(|old| had_it(old.root()).as_ref() == Some(grant))
    } else {
        request.name() == Some(&grant.workload.name)
    };
    has_name
        && request.head.is(&grant.workload.group, &grant.workload.kind)
        && has_digest(request, template.node, &grant.template)
}

fn names(grant: &Grant, workload: &WorkloadRef) -> bool {
    let name = &grant.workload.name;
    workload.is_of_kind(&grant.workload)
        && if grant.is_generated { workload.name.starts_with(name) } else { workload.name == *name }
}
