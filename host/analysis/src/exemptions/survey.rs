//! Sorting stored objects under the Exemptions that concern them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use stile_api::{ExemptionSpec, Expiry, ResourceKind, is_name};
use stile_exemption::{Exemption, Grant, Waiver, grant_in};
use stile_object::stored::Stored;
use stile_object::workload::Template;
use stile_object::{Request, WorkloadRef};
use stile_pipeline::{Decision, Phase, Pipeline};
use stile_values::{Node, pointer};

use super::entry::{Entry, Object, Status, Ungranted};

pub struct Survey<'a> {
    pipeline: &'a Pipeline,
    /// For each live Exemption with requesters, a trial in which everyone is one.
    as_if_granted: Vec<Pipeline>,
    /// For each expired one, its end, and a trial in which it has none.
    as_if_renewed: Vec<(Timestamp, Pipeline)>,
    entries: BTreeMap<String, Entry>,
}

impl<'a> Survey<'a> {
    pub fn new(pipeline: &'a Pipeline, stored: &[Stored]) -> Self {
        let (now, mut entries) = (pipeline.exemption_set().now(), BTreeMap::new());
        let (mut as_if_granted, mut as_if_renewed) = (Vec::new(), Vec::new());
        for exemption @ Exemption { name, spec } in &pipeline.exemption_set().exemptions {
            entries.insert(name.to_string(), Entry::applied(exemption, now));
            let trial = |spec: ExemptionSpec| pipeline.trial(vec![Exemption { name: name.clone(), spec: spec.into() }]);
            if let Some(end) = spec.expires.time().filter(|_| spec.expires.has_passed(now)) {
                as_if_renewed.push((end, trial(ExemptionSpec { expires: Expiry::Never, ..(**spec).clone() })));
            } else if spec.requesters.is_some() {
                as_if_granted.push(trial(ExemptionSpec { requesters: None, ..(**spec).clone() }));
            }
        }
        for stored in stored.iter().filter(|stored| stored.kind == ResourceKind::Exemption) {
            let entry = entries.entry(stored.name().to_owned()).or_insert_with(|| Entry::invalid(stored));
            entry.last_used = stored.status().last_used;
        }
        Self { pipeline, as_if_granted, as_if_renewed, entries }
    }

    pub async fn add(&mut self, request: &Request) {
        let decision = self.pipeline.review(request, Phase::Stored, None).await;
        for waiver in decision.waivers().collect::<HashSet<_>>() {
            let workload = self.pipeline.top_workload(request, Phase::Stored).await;
            if let Some(entry) = self.entries.get_mut(&*waiver.name) {
                entry.relied_on_by.add(Object::beside(request, workload), waiver.is_unverified);
            }
        }
        if decision.violations.iter().all(|violation| violation.exemption.is_some()) || is_finished(request.subject()) {
            return;
        }
        if request.head.is("", "Pod") {
            self.add_outliving(request, &decision).await;
        } else {
            self.add_ungranted(request, &decision).await;
        }
    }

    async fn add_outliving(&mut self, pod: &Request, decision: &Decision) {
        let created = pod.subject().str_at("/metadata/creationTimestamp").and_then(|time| time.parse().ok());
        for (_, trial) in self.as_if_renewed.iter().filter(|(end, _)| created <= Some(*end)) {
            if let Some(waiver) = would_help(trial, pod, decision).await
                && let Some(entry) = self.entries.get_mut(&*waiver.name)
            {
                entry.outlived_by.add(Object::of(pod), waiver.is_unverified);
            }
        }
        let grant = self.grant_of(pod.subject(), pod).filter(|_| !decision.allowed());
        let is_unverified = self.pipeline.exemption_set().keys.is_unchecked();
        for named in grant.into_iter().flat_map(|grant| grant.exemptions) {
            let entry = self.entries.entry(named.name.clone()).or_insert_with(|| Entry::deleted(named, is_unverified));
            if matches!(entry.status, Status::Deleted | Status::Invalid) {
                entry.outlived_by.add(Object::of(pod), is_unverified);
            }
        }
    }

    async fn add_ungranted(&mut self, request: &Request, decision: &Decision) {
        let templates = self.pipeline.workloads().templates(&request.head.group, &request.head.kind, request.subject());
        if templates.is_empty() || self.pipeline.top_workload(request, Phase::Stored).await != WorkloadRef::of(request)
        {
            return;
        }
        let remedy = self.remedy(request, &templates);
        for trial in &self.as_if_granted {
            if let Some(waiver) = would_help(trial, request, decision).await
                && let Some(entry) = self.entries.get_mut(&*waiver.name)
            {
                entry.need_grant.insert(Ungranted { workload: Object::of(request), remedy: remedy.clone() });
            }
        }
    }

    fn grant_of(&self, holder: Node<'_>, request: &Request) -> Option<Grant> {
        Grant::verify(grant_in(holder)?, &self.pipeline.exemption_set().keys, &request.head.namespace)
    }

    /// Only a write that changes a template gets a grant.
    fn remedy(&self, request: &Request, templates: &[Template<'_>]) -> String {
        const CHANGE: &str = "change its pod template, if only by an annotation";
        let (namespace, WorkloadRef { group, kind, name }) = (&request.head.namespace, WorkloadRef::of(request));
        if request.head.is("batch", "Job") {
            return "delete it and create it again".into();
        }
        // A restart keeps someone else's grant, for as long as that gives anything.
        let is_live = |entry: &Entry| matches!(entry.status, Status::Active | Status::ExpiringSoon);
        let grants = templates.iter().filter_map(|template| self.grant_of(template.node, request));
        let has_other =
            grants.flat_map(|grant| grant.exemptions).any(|named| self.entries.get(&named.name).is_some_and(is_live));
        let ([template], false, true) = (templates, has_other, is_name(&name) && is_name(namespace)) else {
            return CHANGE.into();
        };
        let target = format!("-n {namespace} {}/{name}", kind.to_ascii_lowercase());
        match (&*group, &*kind) {
            ("apps", "Deployment" | "DaemonSet" | "StatefulSet") => format!("kubectl rollout restart {target}"),
            ("batch", "CronJob") => {
                let now = format!("{:.0}", self.pipeline.exemption_set().now());
                let restart = json!({"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": now}}});
                let keys: Vec<_> = pointer::segments(&template.path).into_iter().flatten().collect();
                let patch = keys.iter().rev().fold(restart, |inner, key| json!({&**key: inner}));
                format!("kubectl patch {target} -p '{patch}'")
            }
            _ => CHANGE.into(),
        }
    }

    /// By name.
    pub fn finish(self) -> Vec<Entry> {
        self.entries.into_values().collect()
    }
}

/// The waiver of the trial's one Exemption, if that would waive something that `decision` does not.
async fn would_help(trial: &Pipeline, request: &Request, decision: &Decision) -> Option<Arc<Waiver>> {
    let spec = &trial.exemption_set().exemptions.first()?.spec;
    let open = decision.violations.iter().filter(|violation| violation.exemption.is_none());
    let open = open.filter(|violation| spec.names(&violation.policy, Some(&violation.rule)));
    let open: HashSet<_> = open.map(|violation| (&violation.policy, &violation.rule, &violation.path)).collect();
    // Most objects are out of most Exemptions' reach, and need no second review.
    if open.is_empty() || !request.scope().is_some_and(|namespace| spec.reaches(namespace)) {
        return None;
    }
    let tried = trial.review(request, Phase::Stored, None).await;
    let mut same = tried
        .violations
        .iter()
        .filter(|violation| open.contains(&(&violation.policy, &violation.rule, &violation.path)));
    same.find_map(|violation| violation.exemption.clone())
}

/// Whether it is a Pod or a Job that will run nothing more.
fn is_finished(object: Node<'_>) -> bool {
    let mut conditions = object.at("/status/conditions").unwrap_or(Node::NULL).items();
    let is_end = |condition: Node<'_>| {
        matches!((condition.str_at("/type"), condition.str_at("/status")), (Some("Complete" | "Failed"), Some("True")))
    };
    match object.str_at("/kind") {
        Some("Pod") => matches!(object.str_at("/status/phase"), Some("Succeeded" | "Failed")),
        Some("Job") => conditions.any(is_end),
        _ => false,
    }
}
