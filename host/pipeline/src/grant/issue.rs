//! Writing grants into templates, after the mutators.

use std::sync::Arc;

use serde_json::json;
use stile_api::{Glob, Operation};
use stile_object::Request;
use stile_object::text::one_line;
use stile_object::workload::Template;
use stile_values::{Edit, Node, apply, diff};

use super::template::{GRANT_PATH, differ_only_in_grant, digest_of, grant_in};
use super::{Grant, GrantedExemption, HOST_POLICY};
use crate::exempt::{Trust, is_kueue};
use crate::review::Review;
use crate::{Effect, FailureKind, Mutation, PolicyError, WorkloadRef};

const MAX_OWNER_BYTES: usize = 200;

impl Review<'_> {
    /// `request`, with each of its templates holding the grant that it should, or none.
    pub(crate) fn settle_grants(&mut self, request: Request) -> Request {
        let head = &request.head;
        // A controller would not recognise a template that had been patched, and a Job's cannot be.
        let is_frozen = self.is_stored
            || self.trust != Trust::None
            || (head.operation == Operation::Update && (head.is("batch", "Job") || is_kueue(head.username())));
        let templates = if is_frozen { Vec::new() } else { self.pipeline.templates_written_by(&request) };
        let mut edits = Vec::new();
        for template in &templates {
            let (wanted, path) = (self.grant_for(&request, template), format!("{}{GRANT_PATH}", template.path));
            if wanted.as_deref() != grant_in(template.node) {
                edits.push(
                    wanted.map_or_else(|| Edit::Remove { path: path.clone() }, |text| Edit::set(&*path, json!(text))),
                );
            }
        }
        // A template too misshapen to hold an annotation is the API server's to refuse.
        let Some(object) = (!edits.is_empty()).then(|| apply(request.subject(), &edits).ok()).flatten() else {
            return request;
        };
        let patch = diff(request.subject(), object.root());
        self.decision.mutations.push(Mutation { policy: HOST_POLICY.into(), patch });
        request.with_object(Arc::new(object))
    }

    fn grant_for(&mut self, request: &Request, template: &Template<'_>) -> Option<String> {
        let Some(old_object) = &request.old_object else { return self.issue(request, template.node) };
        let old = old_object.root().at(&template.path).unwrap_or(Node::NULL);
        if differ_only_in_grant(old, template.node) {
            return grant_in(old).map(str::to_owned);
        }
        let candidates = [grant_in(template.node), grant_in(old)].into_iter().flatten();
        let mut fitting = candidates.filter_map(|text| {
            Some((text, self.verify(text, request).filter(|grant| self.is_own(grant, request, template))?))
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
            template: digest_of(request.subject(), template),
        };
        let text = grant.sign(&self.pipeline.exempting.keys);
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
