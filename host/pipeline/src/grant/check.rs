//! Whether a grant counts where it is found.

use stile_api::Operation;
use stile_object::Request;
use stile_object::workload::Template;
use stile_values::Node;

use super::template::{GRANT_PATH, differ_only_in_grant, differ_only_in_placement, grant_in, has_digest};
use super::{GRANT_ANNOTATION, Grant};
use crate::WorkloadRef;
use crate::exempt::{Trust, is_kubernetes};
use crate::review::Review;

impl Review<'_> {
    pub(super) fn verify(&self, text: &str, request: &Request) -> Option<Grant> {
        Grant::verify(text, &self.pipeline.exemption_set.keys, &request.head.namespace)
    }

    /// The grant that a controller has copied into the object that it creates.
    pub(crate) fn inherited_grant(&self, request: &Request) -> Option<Grant> {
        // Under `existing: deny`, a controller could otherwise not adopt its Pod, or take a finalizer off it.
        let is_bookkeeping = request.head.is("", "Pod")
            && request.old_object.as_ref().is_some_and(|old| {
                ["/spec", "/metadata/annotations"].iter().all(|part| old.root().at(part) == request.subject().at(part))
            });
        if !(request.head.operation == Operation::Create || is_bookkeeping)
            || (self.trust == Trust::None && !self.is_stored)
        {
            return None;
        }
        if !request.head.is("", "Pod") {
            let templates = self.pipeline.templates_written_by(request);
            return templates.iter().find_map(|template| self.judge_grant(request, template).ok().flatten());
        }
        // A Pod never equals its template, so here the controller's word has to do.
        let grant = self.verify(grant_in(request.subject())?, request)?;
        let is_from_owner = || self.lineage.get(1).is_some_and(|owner| owner.is_of_kind(&grant.workload));
        (self.trust == Trust::AnyKind || (self.trust == Trust::OwnKind && is_from_owner())).then_some(grant)
    }

    /// Whether a controller's Pod has a grant that no key verifies.
    pub(crate) fn has_unknown_signature(&self, request: &Request) -> bool {
        self.trust != Trust::None
            && request.head.is("", "Pod")
            && grant_in(request.subject()).is_some_and(|text| self.verify(text, request).is_none())
    }

    /// The grant that counts for a template's Pods. One that has no business there refuses the request.
    pub(crate) fn admit_grant(&mut self, request: &Request, template: &Template<'_>) -> Option<Grant> {
        self.judge_grant(request, template).unwrap_or_else(|problem| {
            let message = if self.is_stored {
                format!("this grant {problem}; review the template, and have it changed or restarted, which settles its grant")
            } else {
                format!("this grant {problem}; remove the annotation {GRANT_ANNOTATION} from the template")
            };
            self.refuse_grant(format!("{}{GRANT_PATH}", template.path), message);
            None
        })
    }

    fn judge_grant(&self, request: &Request, template: &Template<'_>) -> Result<Option<Grant>, &'static str> {
        let Some(text) = grant_in(template.node) else { return Ok(None) };
        let grant = self.verify(text, request);
        let old = request.old_object.as_ref().and_then(|old| old.root().at(&template.path));
        if old.is_some_and(|old| grant_in(old) == Some(text) && self.keeps_grant(request, old, template.node)) {
            return Ok(grant);
        }
        let is_controller = self.trust != Trust::None;
        let Some(grant) = grant else {
            // It gives nothing, and a controller cannot take it out: after a lost key, a CronJob must still run.
            return if is_controller { Ok(None) } else { Err("was not signed by this Stile for this namespace") };
        };
        let fits = if self.is_own(&grant, request, template) {
            // Even with the same name and template, a new workload is not the one that it was issued for.
            request.old_object.is_some() || self.is_stored || grant.user == request.head.username()
        } else if is_controller {
            // Asked to roll back, the Deployment controller takes the template of any ReplicaSet that it has adopted.
            let is_brought_in = old.is_some_and(|old| grant_in(old) != Some(text));
            !(is_brought_in && is_kubernetes(request.head.username())) && self.is_copy(&grant, request, template)
        } else {
            // Kueue may have added to the template since the grant was issued.
            self.is_stored
                && self.pipeline.is_queued(request)
                && request.subject().at("/spec/suspend").is_some()
                && names(&grant, &WorkloadRef::of(request))
        };
        if fits { Ok(Some(grant)) } else { Err("was issued for another workload, template or requester") }
    }

    /// Whether a controller has taken `template` from the workload that `grant` was issued for.
    fn is_copy(&self, grant: &Grant, request: &Request, template: &Template<'_>) -> bool {
        let is_exact = has_digest(request, template.node, &grant.template);
        let Some(owner) = self.lineage.get(1) else { return is_exact };
        if owner.is_of_kind(&grant.workload) {
            // Another webhook may change a copy, but a Deployment would disown a ReplicaSet that stayed changed.
            let must_be_exact = self.is_stored && request.head.is("apps", "ReplicaSet") && owner.kind == "Deployment";
            return names(grant, owner) && (is_exact || !must_be_exact);
        }
        // A custom kind may make a Deployment or a CronJob, whose own copy was judged when it was written.
        let is_passed_on = owner.is_built_in() && !grant.workload.is_built_in();
        is_exact || (is_passed_on && self.trust == Trust::AnyKind)
    }

    fn keeps_grant(&self, request: &Request, old: Node<'_>, new: Node<'_>) -> bool {
        let mut versions = request.object.iter().chain(&request.old_object);
        let is_suspended =
            versions.any(|object| object.root().at("/spec/suspend").and_then(Node::as_bool) == Some(true));
        let may_place = is_suspended && (self.trust == Trust::AnyKind || self.pipeline.is_placed_by_kueue(request));
        differ_only_in_grant(old, new) || (may_place && differ_only_in_placement(old, new))
    }

    /// Whether `grant` was issued for this template, in a workload of this kind and name.
    pub(super) fn is_own(&self, grant: &Grant, request: &Request, template: &Template<'_>) -> bool {
        let has_name = if grant.is_generated {
            // Many workloads can share a generateName, so such a grant cannot be brought in by an UPDATE.
            let had_it =
                |old: Node<'_>| old.at(&template.path).and_then(grant_in).and_then(|text| self.verify(text, request));
            request.subject().str_at("/metadata/generateName") == Some(&grant.workload.name)
                && request.old_object.as_ref().is_none_or(|old| had_it(old.root()).as_ref() == Some(grant))
        } else {
            request.name() == Some(&grant.workload.name)
        };
        has_name
            && request.head.is(&grant.workload.group, &grant.workload.kind)
            && has_digest(request, template.node, &grant.template)
    }
}

fn names(grant: &Grant, workload: &WorkloadRef) -> bool {
    let name = &grant.workload.name;
    workload.is_of_kind(&grant.workload)
        && if grant.is_generated { workload.name.starts_with(name) } else { workload.name == *name }
}
