//! The watches that one policy's worker follows.

use std::sync::Arc;

use stile_api::KindPattern;
use stile_kube::{ApiResource, Discovery, Selection, Watch};
use stile_pipeline::LoadedPolicy;
use stile_pipeline::reconcile::ObjectId;
use stile_values::Doc;

use super::marks::{self, LABEL};
use super::watermark::Newest;
use crate::ClusterContext;
use crate::reconcile_report::{Problem, Reason};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Trigger,
    Lookup,
    /// Only the objects that policies have made.
    Made,
}

/// The kinds that the cluster has, of those that a policy names.
pub(super) fn kinds_of(loaded: &LoadedPolicy, discovery: &Discovery) -> Vec<(Role, ApiResource)> {
    let capabilities = &loaded.spec.capabilities;
    let mut kinds = Vec::new();
    for resource in discovery.all().filter(|resource| resource.can_list) {
        let ApiResource { group, kind, plural, .. } = resource;
        let is_in =
            |patterns: &[KindPattern]| patterns.iter().any(|pattern| pattern.matches_resource(group, kind, plural));
        let is_in_reach = resource.is_namespaced || loaded.team.is_none();
        let rules = &loaded.spec.matching.resource_rules;
        let is_ruled_in = rules.is_empty() || rules.iter().any(|rule| rule.names(group, plural));
        let roles = [
            (Role::Trigger, is_in_reach && is_ruled_in && loaded.covers(group, kind)),
            (Role::Lookup, is_in(&capabilities.lookup) || resource.name() == "Namespace"),
            (Role::Made, is_in_reach && is_in(&capabilities.write)),
        ];
        kinds.extend(roles.into_iter().filter(|(_, applies)| *applies).map(|(role, _)| (role, resource.clone())));
    }
    kinds
}

pub(super) struct Source {
    pub role: Role,
    pub watch: Arc<Watch>,
    pub is_subscribed: bool,
    /// The worker has taken in all events up to this version.
    pub reached: u64,
    /// With `existingTriggers: false`, a trigger counts once it is past this version.
    pub counts_after: u64,
    pub newest: Newest,
}

impl Source {
    pub fn resource(&self) -> &ApiResource {
        &self.watch.selection().resource
    }

    fn works(&self) -> bool {
        self.is_subscribed && self.watch.is_healthy()
    }

    fn problem(&self) -> Option<Problem> {
        let (error, resource) = (self.watch.problem()?, self.resource());
        let value = if self.role == Role::Made { "rbac.write" } else { "rbac.lookup" };
        let other = || Problem::new(Reason::Failed, format!("cannot watch {}: {error}", resource.name()));
        Some(Problem::of_missing_right(&error, "list and watch", resource, value).unwrap_or_else(other))
    }
}

pub(super) struct Sources(pub Vec<Source>);

impl Sources {
    pub fn start(context: &ClusterContext, kinds: &[(Role, ApiResource)]) -> Self {
        let start = |(role, resource): &(Role, ApiResource)| {
            let selection =
                Selection { label: (*role == Role::Made).then_some(LABEL), ..Selection::all(resource.clone()) };
            let watch = context.shared_watch(selection);
            Source { role: *role, watch, is_subscribed: false, reached: 0, counts_after: 0, newest: Newest::default() }
        };
        Self(kinds.iter().map(start).collect())
    }

    pub fn of(&self, role: Role, id: &ObjectId) -> Option<&Source> {
        let is_its = |resource: &ApiResource| resource.group == id.group && resource.kind == id.kind;
        self.0.iter().find(|source| source.role == role && source.is_subscribed && is_its(source.resource()))
    }

    /// Whether lookups would see the cluster as it is.
    pub fn can_evaluate(&self) -> bool {
        self.0.iter().all(|source| source.role != Role::Lookup || source.works())
    }

    pub fn all_work(&self) -> bool {
        self.0.iter().all(Source::works)
    }

    pub fn problems(&self) -> Vec<Problem> {
        self.0.iter().filter_map(Source::problem).collect()
    }

    /// By any policy.
    pub fn made_for(&self, trigger: &ObjectId) -> Vec<Arc<Doc>> {
        let query = marks::made_for(trigger);
        let made = self.0.iter().filter(|source| source.role == Role::Made);
        made.flat_map(|source| source.watch.objects().find(&query)).collect()
    }
}
