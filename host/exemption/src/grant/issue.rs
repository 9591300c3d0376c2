//! Writing grants into templates, after the mutators.

use std::sync::Arc;

use serde_json::json;
use stile_api::{Glob, Operation};
use stile_object::text::one_line;
use stile_object::workload::Template;
use stile_object::{Lookup, Request, WorkloadRef};
use stile_values::{Edit, Node, PatchOp, apply, diff};

use super::check::{is_own, verify};
use super::coverage::{covering_requester, is_alive};
use super::history::{History, history_edit, history_of};
use super::template::{GRANT_PATH, differ_only_in_grant, digest_of, grant_in};
use super::{Grant, GrantedExemption};
use crate::controllers::{Trust, is_placed_by_kueue};
use crate::{Identity, templates_written_by};

const MAX_OWNER_BYTES: usize = 200;

/// A request with its grants written.
pub struct Settled {
    pub request: Request,
    pub patch: Vec<PatchOp>,
    /// Whether a grant was due, and there is no key to sign it with.
    pub lacks_key: bool,
}

/// `request`, with each of its templates holding the grant that it should, or none, and with their history.
pub fn settle_grants(identity: &Identity<'_>, request: Request) -> Settled {
    let head = &request.head;
    let is_write = head.subresource.is_empty() && matches!(head.operation, Operation::Create | Operation::Update);
    if identity.is_stored || !is_write || identity.env.workloads.get(&head.group, &head.kind).is_none() {
        return Settled { request, patch: Vec::new(), lacks_key: false };
    }
    let history = history_of(identity, &request);
    let mut lacks_key = false;
    let granted = edited(&request, &grant_edits(identity, &request, &history, &mut lacks_key));
    let settled = edited(&granted, history_edit(identity, &granted, &history).as_slice());
    let patch = diff(request.subject(), settled.subject());
    Settled { request: settled, patch, lacks_key }
}

fn grant_edits(identity: &Identity<'_>, request: &Request, history: &History, lacks_key: &mut bool) -> Vec<Edit> {
    let head = &request.head;
    // A controller would not recognise a template that had been patched, and a Job's cannot be.
    let is_frozen = identity.trust != Trust::None
        || (head.operation == Operation::Update
            && (head.is("batch", "Job") || is_placed_by_kueue(identity.env, request)));
    let templates = if is_frozen { Vec::new() } else { templates_written_by(identity.env.workloads, request) };
    let mut stored = request.old_object.as_ref().map(|old| Lookup::new(old.root()));
    let mut edits = Vec::new();
    for template in &templates {
        let wanted = match stored.as_mut().map(|stored| stored.at(&template.path).unwrap_or(Node::NULL)) {
            Some(old) => grant_after_update(identity, request, template, old, history, lacks_key),
            None => issue(identity, request, template.node, lacks_key),
        };
        if wanted.as_deref() != grant_in(template.node) {
            let path = format!("{}{GRANT_PATH}", template.path);
            edits.push(match wanted {
                Some(text) => Edit::set(path, json!(text)),
                None => Edit::Remove { path },
            });
        }
    }
    edits
}

fn grant_after_update(
    identity: &Identity<'_>,
    request: &Request,
    template: &Template<'_>,
    old: Node<'_>,
    history: &History,
    lacks_key: &mut bool,
) -> Option<String> {
    if differ_only_in_grant(old, template.node) {
        return grant_in(old).map(str::to_owned);
    }
    let candidates = [grant_in(template.node), grant_in(old)].into_iter().flatten();
    let mut fitting = candidates.filter_map(|text| {
        let grant = verify(identity, text, request).filter(|grant| is_own(identity, grant, request, template))?;
        (grant.is_generated || history.has(text)).then_some((text, grant))
    });
    match fitting.next() {
        // Its holder's restart renews it, which is the way to a new key or a further Exemption.
        Some((text, grant)) if grant.user == request.head.username() && grant_in(old) == Some(text) => {
            issue(identity, request, template.node, lacks_key).or_else(|| Some(text.to_owned()))
        }
        Some((text, grant)) if is_alive(identity, &grant, request) => Some(text.to_owned()),
        // A rollout starts anyway, so a grant that gives nothing any more makes way for one that does.
        dead => issue(identity, request, template.node, lacks_key).or(dead.map(|(text, _)| text.to_owned())),
    }
}

/// None unless an Exemption covers the requester.
fn issue(identity: &Identity<'_>, request: &Request, template: Node<'_>, lacks_key: &mut bool) -> Option<String> {
    let (head, covering) = (&request.head, covering_requester(identity, request));
    let requesters = || covering.iter().filter_map(|exemption| exemption.spec.requesters.as_ref());
    requesters().next()?;
    let granted = covering.iter().map(|exemption| GrantedExemption {
        name: exemption.name.to_string(),
        owner: one_line(exemption.spec.owner.clone(), MAX_OWNER_BYTES),
    });
    let groups = head.groups().filter(|group| requesters().any(|named| Glob::any_matches(&named.groups, group)));
    let grant = Grant {
        exemptions: granted.collect(),
        user: head.username().to_owned(),
        groups: groups.map(str::to_owned).collect(),
        namespace: head.namespace.clone(),
        workload: WorkloadRef::of(request),
        is_generated: request.name().is_none(),
        template: digest_of(request, template),
    };
    let text = grant.sign(&identity.env.exemption_set.keys);
    *lacks_key |= text.is_none();
    text
}

/// An object too misshapen to hold an annotation is the API server's to refuse.
fn edited(request: &Request, edits: &[Edit]) -> Request {
    let object = (!edits.is_empty()).then(|| apply(request.subject(), edits).ok()).flatten();
    object.map_or_else(|| request.clone(), |object| request.with_object(Arc::new(object)))
}
