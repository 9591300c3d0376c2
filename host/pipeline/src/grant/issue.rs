//! Writing grants into templates, after the mutators.

use std::sync::Arc;

use serde_json::json;
use stile_api::{Glob, Operation};
use stile_object::Request;
use stile_object::text::one_line;
use stile_object::workload::Template;
use stile_values::{Edit, Node, apply, diff};

use super::history::History;
use super::template::{GRANT_PATH, differ_only_in_grant, digest_of, grant_in};
use super::{Grant, GrantedExemption, HOST_POLICY};
use crate::exempt::Trust;
use crate::paths::Lookup;
use crate::review::Review;
use crate::{Effect, FailureKind, Mutation, PolicyError, WorkloadRef};

const MAX_OWNER_BYTES: usize = 200;

impl Review<'_> {
    /// `request`, with each of its templates holding the grant that it should, or none, and with their history.
    pub(crate) fn settle_grants(&mut self, request: Request) -> Request {
        let head = &request.head;
        let is_write = head.subresource.is_empty() && matches!(head.operation, Operation::Create | Operation::Update);
        if self.is_stored || !is_write || self.pipeline.workloads.get(&head.group, &head.kind).is_none() {
            return request;
        }
        let history = self.history(&request);
        let granted = edited(&request, &self.grant_edits(&request, &history));
        let settled = edited(&granted, self.history_edit(&granted, &history).as_slice());
        let patch = diff(request.subject(), settled.subject());
        if !patch.is_empty() {
            self.decision.mutations.push(Mutation { policy: HOST_POLICY.into(), patch });
        }
        settled
    }

    fn grant_edits(&mut self, request: &Request, history: &History) -> Vec<Edit> {
        let head = &request.head;
        // A controller would not recognise a template that had been patched, and a Job's cannot be.
        let is_frozen = self.trust != Trust::None
            || (head.operation == Operation::Update
                && (head.is("batch", "Job") || self.pipeline.is_placed_by_kueue(request)));
        let templates = if is_frozen { Vec::new() } else { self.pipeline.templates_written_by(request) };
        let mut stored = request.old_object.as_ref().map(|old| Lookup::new(old.root()));
        let mut edits = Vec::new();
        for template in &templates {
            let wanted = match stored.as_mut().map(|stored| stored.at(&template.path).unwrap_or(Node::NULL)) {
                Some(old) => self.grant_after_update(request, template, old, history),
                None => self.issue(request, template.node),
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
        &mut self,
        request: &Request,
        template: &Template<'_>,
        old: Node<'_>,
        history: &History,
    ) -> Option<String> {
        if differ_only_in_grant(old, template.node) {
            return grant_in(old).map(str::to_owned);
        }
        let candidates = [grant_in(template.node), grant_in(old)].into_iter().flatten();
        let mut fitting = candidates.filter_map(|text| {
            let grant = self.verify(text, request).filter(|grant| self.is_own(grant, request, template))?;
            (grant.is_generated || history.has(text)).then_some((text, grant))
        });
        match fitting.next() {
            // Its holder's restart renews it, which is the way to a new key or a further Exemption.
            Some((text, grant)) if grant.user == request.head.username() && grant_in(old) == Some(text) => {
                self.issue(request, template.node).or_else(|| Some(text.to_owned()))
            }
            Some((text, grant)) if self.is_alive(&grant, request) => Some(text.to_owned()),
            // A rollout starts anyway, so a grant that gives nothing any more makes way for one that does.
            dead => self.issue(request, template.node).or(dead.map(|(text, _)| text.to_owned())),
        }
    }

    /// None unless an Exemption covers the requester.
    fn issue(&mut self, request: &Request, template: Node<'_>) -> Option<String> {
        let (head, covering) = (&request.head, self.covering_requester(request));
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
        let text = grant.sign(&self.pipeline.exemption_set.keys);
        if text.is_none() {
            self.decision.errors.push(PolicyError {
                policy: HOST_POLICY.into(),
                kind: FailureKind::Loading,
                message: "there is no key yet with which to sign a grant".into(),
                effect: Effect::Denied,
                exemption: None,
            });
        }
        text
    }
}

/// An object too misshapen to hold an annotation is the API server's to refuse.
fn edited(request: &Request, edits: &[Edit]) -> Request {
    let object = (!edits.is_empty()).then(|| apply(request.subject(), edits).ok()).flatten();
    object.map_or_else(|| request.clone(), |object| request.with_object(Arc::new(object)))
}
