//! Which Exemptions hold for what is being judged.

use std::sync::Arc;

use stile_api::{ExemptContainer, ExemptionSpec};
use stile_object::{Request, pod};
use stile_values::{Node, pointer};

use super::{Exemption, Trust, Waiver, WorkloadRef};
use crate::Grant;
use crate::review::Review;
use crate::select::has_labels;

const UNKNOWN_SIGNATURE: &str = "its grant was signed with a key that Stile does not have; put that key back, \
                                 or have a requester whom the Exemption names restart the workload";

#[derive(Default)]
pub(crate) struct Standing<'p> {
    held: Vec<(&'p ExemptionSpec, Arc<Waiver>)>,
    /// Those that would hold, but have expired.
    expired: Vec<&'p Exemption>,
    /// Why a grant does not give all that it once did.
    lost: Vec<String>,
}

impl Standing<'_> {
    /// Whether something holds here, or would once it is renewed, that would not for anyone else in the namespace.
    pub fn is_privileged(&self) -> bool {
        let expired = self.expired.iter().map(|exemption| &*exemption.spec);
        let mut all = self.held.iter().map(|(spec, _)| *spec).chain(expired);
        !self.lost.is_empty() || all.any(|spec| spec.requesters.is_some() || spec.workloads.is_some())
    }

    /// What lets off a finding at `path` in `object`. With no rule, the finding is the policy's own failure.
    pub fn waiver(&self, policy: &str, rule: Option<&str>, path: &str, object: Node<'_>) -> Option<Arc<Waiver>> {
        self.held
            .iter()
            .find(|(spec, _)| waives(spec, policy, rule, path, object))
            .map(|(_, waiver)| Arc::clone(waiver))
    }

    /// Why a violation that was once let off is not.
    pub fn lapses(&self, policy: &str, rule: &str, path: &str, object: Node<'_>) -> impl Iterator<Item = String> {
        let expired =
            self.expired.iter().filter(move |exemption| waives(&exemption.spec, policy, Some(rule), path, object));
        let expired = expired.map(|Exemption { name, spec }| {
            format!("the Exemption {name} expired at {}; its owner is {}", spec.expires, spec.owner)
        });
        expired.chain(self.lost.iter().cloned())
    }
}

fn waives(spec: &ExemptionSpec, policy: &str, rule: Option<&str>, path: &str, object: Node<'_>) -> bool {
    spec.names(policy, rule) && spec.containers.as_deref().is_none_or(|exempt| is_within(exempt, path, object))
}

fn is_within(exempt: &[ExemptContainer], path: &str, object: Node<'_>) -> bool {
    let mut all = concerned(path, object).peekable();
    all.peek().is_some() && all.all(|(name, image)| exempt.iter().any(|exempt| exempt.matches(name, image)))
}

/// The name and image of the container that `path` is in. What concerns the whole Pod concerns each of its containers.
pub(super) fn concerned<'a>(path: &str, object: Node<'a>) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    let one = container_at(object, path);
    let spec = object.get("spec").filter(|_| one.is_none()).unwrap_or(Node::NULL);
    let all = pod::CONTAINER_LISTS.into_iter().flat_map(move |list| pod::items(spec, list));
    one.into_iter().chain(all.map(|(_, container)| container)).map(|container| {
        let text = |key: &str| container.get(key).and_then(Node::as_str).unwrap_or_default();
        (text("name"), text("image"))
    })
}

/// The container, of a Pod or of a template, that `path` is in.
pub fn container_at<'a>(object: Node<'a>, path: &str) -> Option<Node<'a>> {
    let (mut node, mut is_in_list) = (object, false);
    for segment in pointer::segments(path)? {
        node = node.child(&segment)?;
        if is_in_list {
            return Some(node);
        }
        is_in_list = pod::CONTAINER_LISTS.contains(&&*segment) && node.items().next().is_some();
    }
    None
}

impl<'p> Review<'p> {
    /// Settles whom the request is from, and what its object belongs to.
    pub(crate) async fn identify(&mut self, request: &Request) {
        let pipeline = self.pipeline;
        let owner = || WorkloadRef::controller_of(request.subject());
        self.trust = if !self.is_stored {
            Trust::of(request, &pipeline.config, &pipeline.workloads)
        } else if owner().is_some_and(|owner| {
            // Who made it is not known. For an unknown kind of owner, it can only be one of `controllers`.
            let may_be_listed = !pipeline.config.controllers.is_empty() && !request.head.is("apps", "Deployment");
            may_be_listed || pipeline.workloads.get(&owner.group, &owner.kind).is_some()
        }) {
            Trust::AnyKind
        } else {
            Trust::None
        };
        if self.trust == Trust::None && pipeline.exempting.exemptions.is_empty() {
            return;
        }
        self.lineage = vec![WorkloadRef::of(request)];
        let Some(owner) = owner().filter(|_| self.trust != Trust::None) else { return };
        let mut exemptions = pipeline.exempting.exemptions.iter();
        let is_asked =
            exemptions.any(|exemption| exemption.spec.workloads.is_some() && self.is_in_scope(exemption, request));
        let parent = if is_asked && self.trust == Trust::AnyKind {
            owner.parent(request.subject(), &request.head.namespace, &*pipeline.context).await
        } else {
            None
        };
        self.lineage.extend([owner].into_iter().chain(parent));
    }

    pub(crate) fn standing(&self, request: &Request, grant: Option<&Grant>) -> Standing<'p> {
        let mut standing = Standing::default();
        let exempting = &self.pipeline.exempting;
        let mut named: Vec<_> = grant.iter().flat_map(|grant| &grant.exemptions).collect();
        for exemption in exempting.exemptions.iter().filter(|exemption| self.is_in_scope(exemption, request)) {
            let by_grant = grant.filter(|grant| is_granted(exemption, grant));
            if by_grant.is_none() && !self.holds_directly(exemption, request) {
                continue;
            }
            named.retain(|named| *named.name != *exemption.name);
            let spec = &*exemption.spec;
            if spec.expires.has_passed(exempting.now()) {
                standing.expired.push(exemption);
                continue;
            }
            let is_person = self.trust == Trust::None && !self.is_stored && by_grant.is_none();
            let waiver = Waiver {
                name: Arc::clone(&exemption.name),
                owner: spec.owner.clone(),
                approval: spec.approval.clone(),
                expires: spec.expires,
                requester: if is_person {
                    Some(request.head.username().into())
                } else {
                    grant.map(|grant| grant.user.clone())
                },
                workload: self.topmost(request, grant),
            };
            standing.held.push((spec, Arc::new(waiver)));
        }
        standing.lost.extend(named.into_iter().map(|named| {
            let exists = exempting.exemptions.iter().any(|exemption| *exemption.name == *named.name);
            let fate =
                if exists { "no longer covers this workload and its requester" } else { "is no longer in force" };
            format!("the Exemption {} {fate}; its owner was {}", named.name, named.owner)
        }));
        if grant.is_none() && self.has_unknown_signature(request) {
            standing.lost.push(UNKNOWN_SIGNATURE.into());
        }
        standing
    }

    fn topmost(&self, request: &Request, grant: Option<&Grant>) -> WorkloadRef {
        let granted = grant.filter(|grant| !grant.is_generated).map(|grant| grant.workload.clone());
        let by_name = || WorkloadRef::likely_origin(request.subject()).filter(|_| self.trust != Trust::None);
        granted.or_else(|| self.lineage.get(2).cloned()).or_else(by_name).unwrap_or_else(|| WorkloadRef::of(request))
    }

    /// The live Exemptions under which this requester gets a grant.
    pub(crate) fn covering_requester(&self, request: &Request) -> Vec<&'p Exemption> {
        let all = self.pipeline.exempting.exemptions.iter().filter(|exemption| exemption.spec.requesters.is_some());
        all.filter(|exemption| self.is_live(exemption, request) && self.holds_directly(exemption, request)).collect()
    }

    /// Whether a grant still gives anything.
    pub(crate) fn is_alive(&self, grant: &Grant, request: &Request) -> bool {
        let mut all = self.pipeline.exempting.exemptions.iter();
        all.any(|exemption| is_granted(exemption, grant) && self.is_live(exemption, request))
    }

    fn is_live(&self, exemption: &Exemption, request: &Request) -> bool {
        self.is_in_scope(exemption, request) && !exemption.spec.expires.has_passed(self.pipeline.exempting.now())
    }

    fn is_in_scope(&self, Exemption { spec, .. }: &Exemption, request: &Request) -> bool {
        let is_namespace = request.head.is("", "Namespace");
        let Some(name) = request.scope().filter(|_| !(is_namespace && spec.cluster_scoped)) else {
            return spec.cluster_scoped;
        };
        spec.reaches(name)
            && spec.namespace_selector.as_ref().is_none_or(|selector| {
                // By the labels that it has already, or a label would exempt the very write that adds it.
                let namespace = if is_namespace && !self.is_stored {
                    request.old_object.clone()
                } else {
                    self.pipeline.context.namespace(name)
                };
                namespace.is_some_and(|namespace| has_labels(selector, name, namespace.root()))
            })
    }

    fn holds_directly(&self, Exemption { spec, .. }: &Exemption, request: &Request) -> bool {
        let head = &request.head;
        let mut lineage = self.lineage.iter().enumerate();
        lineage.any(|(index, workload)| names_workload(spec, workload, index == 0 && request.name().is_none()))
            && spec
                .requesters
                .as_ref()
                .is_none_or(|named| self.trust == Trust::None && named.take_in(head.username(), head.groups()))
    }
}

fn names_workload(spec: &ExemptionSpec, WorkloadRef { group, kind, name }: &WorkloadRef, is_generated: bool) -> bool {
    // A generateName will get a suffix, which only a wildcard can be sure to match.
    let name = if is_generated { &format!("{name}*") } else { name };
    spec.workloads.as_ref().is_none_or(|named| named.iter().any(|named| named.matches(group, kind, name)))
}

/// The Exemption may have been narrowed, or made anew for someone else, since the grant was issued.
fn is_granted(Exemption { name, spec }: &Exemption, grant: &Grant) -> bool {
    grant.exemptions.iter().any(|granted| *granted.name == **name)
        && names_workload(spec, &grant.workload, grant.is_generated)
        && spec
            .requesters
            .as_ref()
            .is_some_and(|named| named.take_in(&grant.user, grant.groups.iter().map(String::as_str)))
}
