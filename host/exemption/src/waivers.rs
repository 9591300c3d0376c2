//! Which of the findings in one object are let off.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use stile_api::ExemptionSpec;
use stile_values::{Edit, Node, apply, diff, pointer};

use super::active::ActiveExemptions;
use super::containers::{Containers, address, concerned};
use super::{Exemption, MUTATION_RULE, Waiver};

/// The [`ActiveExemptions`], applied to one object. Make one for all of a policy's findings, and not for each.
pub struct Waivers<'a> {
    active_exemptions: &'a ActiveExemptions<'a>,
    object: Node<'a>,
    containers: Containers<'a>,
    /// The rules and containers that have been given as [`ViolatingContainers`].
    blamed: HashMap<String, HashSet<Option<usize>>>,
}

/// What an Exemption's `containers` would have to match in order to waive one violation.
#[derive(Debug)]
pub struct ViolatingContainers {
    pub policy: Arc<str>,
    pub rule: String,
    /// Names and images, as the mutators left them. Empty if the violation concerns no container.
    pub containers: Vec<(String, String)>,
}

impl ActiveExemptions<'_> {
    pub fn over<'a>(&'a self, object: Node<'a>) -> Waivers<'a> {
        Waivers { active_exemptions: self, object, containers: Containers::of(object), blamed: HashMap::new() }
    }

    /// What lets off a single finding. With no rule, that is the policy's own failure.
    pub fn waiver(&self, policy: &str, rule: Option<&str>, path: &str, object: Node<'_>) -> Option<Arc<Waiver>> {
        self.over(object).find(policy, rule, path)
    }
}

impl<'a> Waivers<'a> {
    /// What lets off a violation at `path`.
    pub fn waiver(&mut self, policy: &str, rule: &str, path: &str) -> Option<Arc<Waiver>> {
        self.find(policy, Some(rule), path)
    }

    fn find(&mut self, policy: &str, rule: Option<&str>, path: &str) -> Option<Arc<Waiver>> {
        let mut held = self.active_exemptions.held.iter();
        held.find(|(spec, _)| self.waives(spec, policy, rule, path)).map(|(_, waiver)| Arc::clone(waiver))
    }

    fn waives(&mut self, spec: &'a ExemptionSpec, policy: &str, rule: Option<&str>, path: &str) -> bool {
        spec.names(policy, rule)
            && spec.containers.as_deref().is_none_or(|named| self.containers.are_within(named, path))
    }

    /// Why a violation that was once let off is not.
    pub fn lapses(&mut self, policy: &str, rule: &str, path: &str) -> Vec<String> {
        let ActiveExemptions { expired, lost, .. } = self.active_exemptions;
        let expired = expired.iter().filter(|exemption| self.waives(&exemption.spec, policy, Some(rule), path));
        let expired = expired.map(|Exemption { name, spec }| {
            format!("the Exemption {name} expired at {}; its owner is {}", spec.expires, spec.owner)
        });
        expired.chain(lost.iter().cloned()).collect()
    }

    /// Takes the edits that are let off out of `edits`. If they would have changed anything, it gives the waiver and the
    /// path of one that would.
    pub fn take_waived(&mut self, policy: &str, edits: &mut Vec<Edit>) -> Option<(Arc<Waiver>, String)> {
        if self.active_exemptions.held.is_empty() {
            return None;
        }
        let is_waived = |edit: &mut Edit| self.waiver(policy, MUTATION_RULE, edit.path()).is_some();
        let waived: Vec<Edit> = edits.extract_if(.., is_waived).collect();
        let mut path = waived.first()?.path();
        // They need not fit without the others.
        if let Ok(after) = apply(self.object, &waived) {
            let changes = diff(self.object, after.root());
            let changed = changes.first()?.path();
            let meets = |path: &&str| pointer::below(path, changed).or(pointer::below(changed, path)).is_some();
            path = waived.iter().map(Edit::path).find(meets).unwrap_or(path);
        }
        Some((self.waiver(policy, MUTATION_RULE, path)?, path.to_owned()))
    }

    /// None if another violation of the rule has had the same.
    pub fn violating_containers(&mut self, policy: &Arc<str>, rule: &str, path: &str) -> Option<ViolatingContainers> {
        let one = self.containers.at(path);
        self.blamed.entry(rule.to_owned()).or_default().insert(one.map(address)).then(|| {
            let containers = concerned(one, self.object).map(|(name, image)| (name.to_owned(), image.to_owned()));
            ViolatingContainers { policy: Arc::clone(policy), rule: rule.to_owned(), containers: containers.collect() }
        })
    }
}
