//! Putting a worker's state into its report.

use std::collections::BTreeSet;

use stile_api::{Operation, Watermark};
use stile_values::Node;

use super::Worker;
use super::intake::parts;
use crate::reconcile::sources::Role;
use crate::reconcile::writer::ACTIONS;
use crate::reconcile_report::{Problem, Reason, Reports, Summary};

impl Worker {
    pub(super) fn publish(&mut self, reports: &Reports) {
        let name = &self.task.loaded.name;
        let mut general = [self.sources.problems(), self.writer.flapping.holds_of(name)].concat();
        general.sort();
        self.is_summary_due |= general != self.general_problems;
        self.general_problems = general;
        let is_known = self.has_caught_up || !self.general_problems.is_empty();
        let is_held_back = self.task.is_on_change() && self.advance_watermarks();
        let summary = (self.is_summary_due && is_known).then(|| self.summary());
        let writes = {
            let mut memory = self.writer.memory();
            memory.forget_old_writes();
            std::mem::take(&mut memory.counts)
        };
        reports.send_if_modified(|reports| {
            let Some(report) = reports.get_mut(&self.task.loaded.name).filter(|report| report.worker == self.number)
            else {
                return false;
            };
            let mut has_changed = !report.has_started;
            if let Some((summary, counts)) = summary {
                if report.summary.as_ref() != Some(&summary) {
                    has_changed = true;
                    if counts.iter().any(|(_, count)| *count > 0) {
                        tracing::warn!(policy = &*self.task.loaded.name, "{}", summary.message);
                    }
                }
                (report.summary, report.counts.problems) = (Some(summary), counts.into());
            }
            report.latest_watermarks = self.watermarks.values().cloned().collect();
            if self.are_watermarks_due {
                has_changed |= report.watermarks != report.latest_watermarks;
                report.watermarks.clone_from(&report.latest_watermarks);
            }
            for action in ACTIONS {
                *report.counts.writes.entry(action).or_default() += writes.get(action).copied().unwrap_or_default();
            }
            (report.has_started, report.counts.queued) = (true, self.queue.count() as u64);
            has_changed
        });
        self.is_summary_due &= !is_known;
        self.are_watermarks_due &= is_held_back;
    }

    /// With the number of problems for each reason.
    fn summary(&self) -> (Summary, [(&'static str, u64); Reason::ALL.len()]) {
        let of_triggers = self.triggers.values().flat_map(|trigger| &trigger.problems);
        let problems: BTreeSet<&Problem> = self.general_problems.iter().chain(of_triggers).collect();
        let would_write: BTreeSet<&String> = self.triggers.values().flat_map(|trigger| &trigger.would_write).collect();
        let count = |reason: Reason| problems.iter().filter(|problem| problem.reason == reason).count() as u64;
        let counts = Reason::ALL.map(|reason| (reason.as_str(), count(reason)));
        (Summary::of(&Vec::from_iter(problems), &Vec::from_iter(would_write)), counts)
    }

    /// Says whether an unfinished change holds any of them back.
    fn advance_watermarks(&mut self) -> bool {
        let changes = self
            .triggers
            .iter()
            .flat_map(|(id, trigger)| trigger.changes.iter().map(move |change| (id, parts(change))));
        let changes: Vec<_> = changes.filter(|(_, (operation, _))| *operation != Operation::Delete).collect();
        for source in self.sources.0.iter().filter(|source| source.role == Role::Trigger && source.is_subscribed) {
            let resource = source.resource();
            let of_kind = changes.iter().filter(|(id, _)| id.group == resource.group && id.kind == resource.kind);
            let unfinished: Vec<(Operation, Node<'_>)> =
                of_kind.map(|(_, (operation, object))| (*operation, object.root())).collect();
            let (kind, generation) = (resource.name(), self.task.generation());
            let watermark =
                Watermark { kind: kind.clone(), generation, ..source.newest.watermark(source.reached, &unfinished) };
            self.watermarks.insert(kind, watermark);
        }
        !changes.is_empty()
    }
}
