//! Which of its violations an UPDATE may keep: those that the stored object had, and that are no worse.

mod changes;
mod harmless;
mod variants;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use stile_api::{Existing, Hook, Operation};
use stile_object::{Lookup, Request, pod};
use stile_values::pointer;

use self::changes::{Change, Changes};
use self::variants::{Variant, both_at, changed_keys, lowered_count};
use super::{Applied, Review};
use crate::reads::Dependencies;
use crate::update::Update;
use crate::{Failure, FailureKind, Finding, Findings};

/// Of a policy that reports more violations than these, none is compared with the stored object's.
const MAX_VIOLATIONS: usize = 1000;
/// How often one policy may be asked again about one UPDATE.
const MAX_VARIANTS: usize = 48;

#[derive(Clone, PartialEq)]
pub(crate) enum Age {
    New,
    Old,
    /// The stored object had it too, but that is not enough, for this reason.
    Unproven(String),
}

impl<'p> Review<'p> {
    /// One for each of the violations that a policy has `found`.
    pub(crate) async fn ages(
        &mut self,
        applied: Applied<'p>,
        found: &Findings,
        request: &Request,
        update: &Update,
    ) -> Vec<Age> {
        let mut ages = vec![Age::New; found.violations.len()];
        if is_judged_in_full(applied, request, update) {
            return ages;
        }
        let mut comparison = Comparison::new(self, applied, request);
        if matches!(update, Update::FinalizerRemoval) {
            if let Some(kept) = comparison.verdict(Variant::KeepingFinalizers).await {
                let shared = ages.iter_mut().zip(&found.violations).filter(|(_, finding)| kept.has(finding));
                shared.for_each(|(age, _)| *age = Age::Old);
            }
        } else if ages.len() <= MAX_VIOLATIONS && comparison.would_have_judged_the_creation() {
            for (number, age) in ages.iter_mut().enumerate() {
                if comparison.review.deadline_of(applied).is_some_and(|deadline| Instant::now() >= deadline) {
                    break;
                }
                *age = comparison.age(&found.violations[number], &found.reads.dependencies(number)).await;
            }
        }
        ages
    }

    /// Whether a CEL policy fails on the stored object too, as for a missing field, and the UPDATE only scales down or
    /// adds labels. CEL's errors hide no violation. Those of other modules may.
    pub(crate) async fn is_old_error(
        &mut self,
        applied: Applied<'p>,
        failure: &Failure,
        request: &Request,
        update: &Update,
    ) -> bool {
        let spec = &applied.loaded.spec;
        let names_requester = || format!("{spec:?}").contains("userInfo");
        if failure.kind != FailureKind::Reported
            || !spec.module.is_builtin("cel")
            || is_judged_in_full(applied, request, update)
            || names_requester()
        {
            return false;
        }
        let mut comparison = Comparison::new(self, applied, request);
        let is_slight = |change: &Change| match change {
            Change::Keys(map) => changed_keys(request, map).iter().all(|(_, [old, _])| old.is_null()),
            Change::Count(place) => lowered_count(request, place).is_some(),
            Change::Control(_) => false,
        };
        comparison.would_have_judged_the_creation()
            && comparison.changes.at("", true).is_ok_and(|changes| changes.iter().all(is_slight))
            && matches!(comparison.ask(&Variant::Stored).await, Some(Err(Failure { kind: FailureKind::Reported, .. })))
    }
}

fn is_judged_in_full(applied: Applied<'_>, request: &Request, update: &Update) -> bool {
    let [old, new] = both_at(request, "");
    applied.loaded.spec.existing == Existing::Deny
        || matches!(update, Update::None)
        || (request.head.is("", "Pod") && pod::runs_differently(old, new))
}

/// What a policy found in one variant of the request.
struct Verdict {
    findings: Findings,
    /// The number of each violation.
    numbers: HashMap<Finding, usize>,
}

impl Verdict {
    fn has(&self, finding: &Finding) -> bool {
        self.numbers.contains_key(finding)
    }

    /// The numbers of those that are the same but for the figures in their messages, which may quote a count.
    fn alike<'v>(&'v self, finding: &'v Finding) -> impl Iterator<Item = usize> + 'v {
        let words = |finding: &'v Finding| finding.message.chars().filter(|character| !character.is_ascii_digit());
        let all = self.findings.violations.iter().enumerate().take(MAX_VIOLATIONS);
        all.filter(move |(_, other)| {
            other.rule == finding.rule && other.path == finding.path && words(other).eq(words(finding))
        })
        .map(|(number, _)| number)
    }
}

/// One policy's view of one UPDATE.
struct Comparison<'c, 'p> {
    review: &'c mut Review<'p>,
    applied: Applied<'p>,
    request: &'c Request,
    changes: Changes<'c>,
    /// New Pods would come of these, and be refused.
    changed_templates: HashSet<String>,
    /// None where the policy failed.
    verdicts: HashMap<Variant, Option<Arc<Verdict>>>,
}

impl<'c, 'p> Comparison<'c, 'p> {
    fn new(review: &'c mut Review<'p>, applied: Applied<'p>, request: &'c Request) -> Self {
        let [old, new] = both_at(request, "");
        let templates = review.pipeline.workloads().templates(&request.head.group, &request.head.kind, new).into_iter();
        let mut before = Lookup::new(old);
        let changed = templates.filter(|template| before.at(&template.path) != Some(template.node));
        let changed_templates = changed.map(|template| template.path).collect();
        let changes = Changes::new(&request.head, old, new);
        Self { review, applied, request, changes, changed_templates, verdicts: HashMap::new() }
    }

    async fn ask(&mut self, variant: &Variant) -> Option<Result<Findings, Failure>> {
        let evaluation = self.review.start(self.applied, Hook::Validate, &variant.of(self.request)?);
        // Without an effect, its warnings about an object that nobody sent are not passed on.
        Some(self.review.finish(Applied { effect: None, ..self.applied }, Hook::Validate, evaluation).await)
    }

    fn would_have_judged_the_creation(&self) -> bool {
        let (loaded, context) = (self.applied.loaded, self.review.pipeline.context());
        let mode = self.request.creation_of_old().and_then(|creation| loaded.mode_for(&creation, context));
        loaded.operations().contains(&Operation::Create) && mode.is_some()
    }

    async fn verdict(&mut self, variant: Variant) -> Option<Arc<Verdict>> {
        if let Some(known) = self.verdicts.get(&variant) {
            return known.clone();
        }
        if self.verdicts.len() >= MAX_VARIANTS {
            return None;
        }
        let verdict = self.ask(&variant).await?.ok().map(|findings| {
            Arc::new(Verdict { numbers: findings.violations.iter().cloned().zip(0..).collect(), findings })
        });
        self.verdicts.insert(variant, verdict.clone());
        verdict
    }

    async fn age(&mut self, finding: &Finding, rests_on: &Dependencies<'_>) -> Age {
        let mut ends = finding.path.match_indices('/').map(|(index, _)| index).chain([finding.path.len()]);
        if ends.any(|end| self.changed_templates.contains(&finding.path[..end])) {
            return Age::New;
        }
        let Some(stored) = self.verdict(Variant::Stored).await else { return Age::New };
        let changes = self.changes_under(finding, rests_on);
        let is_scaled = changes.iter().flatten().any(|change| matches!(change, Change::Count(_)));
        let before = (stored.numbers.get(finding).copied())
            .or_else(|| stored.alike(finding).next().filter(|_| is_scaled))
            .or_else(|| self.missing_parent(&stored, finding));
        let Some(before) = before else { return Age::New };
        if rests_on.reads_more_of_the_request_than(&stored.findings.reads.dependencies(before)) {
            return Age::New;
        }
        if rests_on.has_requester() && !self.changes.are_none() {
            return Age::Unproven("the rule or its conditions read who is asking".into());
        }
        let worse = |place: &str| Age::Unproven(format!("this update changes {}", pointer::field_path(place)));
        let changes = match changes {
            Ok(changes) => changes,
            Err(place) => return worse(&place),
        };
        for change in changes {
            if !self.is_harmless(&change, finding, rests_on).await {
                return worse(change.place());
            }
        }
        Age::Old
    }

    fn changes_under(&mut self, finding: &Finding, rests_on: &Dependencies<'_>) -> changes::Compared {
        let mut reads = rests_on.in_the_object();
        // What a module has not explained may rest on the field that it points at, too.
        if !rests_on.is_declared && !finding.path.is_empty() {
            reads.push((&finding.path, true));
        }
        // A rule that refuses an object whatever is in it refuses every change to it.
        if reads.is_empty() {
            reads.push(("", true));
        }
        let mut changes = BTreeSet::new();
        for (read, is_whole) in reads {
            changes.extend(self.changes.at(read, is_whole)?);
        }
        Ok(changes)
    }

    /// A field that is missing now was missing before, where the stored object was faulted for lacking its parent.
    fn missing_parent(&self, stored: &Verdict, finding: &Finding) -> Option<usize> {
        let (parent, _) = finding.path.rsplit_once('/')?;
        let mut all = stored.findings.violations.iter().take(MAX_VIOLATIONS);
        let number = all.position(|other| other.rule == finding.rule && other.path == parent)?;
        (both_at(self.request, parent)[0].is_null() && both_at(self.request, &finding.path)[1].is_null())
            .then_some(number)
    }
}
