//! Whether a change to what a violation rests on leaves it no worse.

use std::collections::{BTreeSet, HashSet};

use serde_json::Value;
use stile_values::pointer;

use super::changes::Change;
use super::variants::{Variant, both_at, changed_keys, lowered_count};
use super::{Comparison, Verdict};
use crate::Finding;
use crate::reads::Dependencies;

/// Tried in the place of a lowered count, with the first few figures in the message and the settings.
const USUAL_COUNTS: [i64; 8] = [0, 1, 2, 3, 5, 10, 100, 1000];
const MAX_FIGURES: usize = 8;

impl Comparison<'_, '_> {
    pub(super) async fn is_harmless(
        &mut self,
        change: &Change,
        finding: &Finding,
        rests_on: &Dependencies<'_>,
    ) -> bool {
        let points_at_it = pointer::below(change.place(), &finding.path).is_some();
        // A module is handed whole maps. If it finds the same with nonsense in a field, it did not look there.
        if !rests_on.is_declared
            && !points_at_it
            && self.verdict(Variant::Mistyped(change.clone())).await.is_some_and(|verdict| verdict.has(finding))
        {
            return true;
        }
        match *change {
            Change::Keys(map) => self.only_adds_harmless_keys(map, finding, points_at_it).await,
            Change::Count(place) => self.only_scales_down(place, finding).await,
            Change::Control(_) => false,
        }
    }

    /// `may_be_about_all` if the violation's path does not rule out that it concerns the whole map.
    async fn only_adds_harmless_keys(&mut self, map: &'static str, finding: &Finding, may_be_about_all: bool) -> bool {
        let keys = changed_keys(self.request, map);
        if keys.iter().any(|(_, [old, _])| !old.is_null()) {
            return false;
        }
        let variant = |kept, with_added| Variant::Keys { map, kept, with_added };
        let (Some(none), Some(added)) = (self.verdict(variant(0, false)).await, self.verdict(variant(0, true)).await)
        else {
            return false;
        };
        let has_same_reason = |(number, finding)| {
            let reads_all = |verdict: &Verdict, number| verdict.findings.reads.dependencies(number).has_all_of(map);
            none.numbers.get(finding).is_some_and(|&before| reads_all(&none, before) || !reads_all(&added, number))
        };
        if !added.findings.violations.iter().enumerate().all(has_same_reason) {
            return false;
        }
        if !may_be_about_all {
            return true;
        }
        // A key that the rule asks for may come with a value that breaks it anew, under the same message.
        let mut settings: HashSet<&str> = HashSet::new();
        self.applied.loaded.spec.settings.values().for_each(|value| add_strings(value, &mut settings));
        let quoted = || settings.iter().flat_map(|text| text.split(['\'', '"']).skip(1).step_by(2));
        let is_named =
            |key: &str| settings.contains(key) || quoted().any(|text| text.len() > 1 && key.starts_with(text));
        if keys.iter().any(|(key, _)| is_named(key)) {
            return false;
        }
        if none.has(finding) {
            return true;
        }
        // It takes some of the stored keys. If the added ones can stand in for the last of those, the rule counts them.
        let (mut too_few, mut enough) = (0_usize, both_at(self.request, map)[0].entries().count());
        while too_few + 1 < enough {
            let kept = too_few.midpoint(enough);
            let Some(verdict) = self.verdict(variant(kept, false)).await else { return false };
            *if verdict.has(finding) { &mut enough } else { &mut too_few } = kept;
        }
        self.verdict(variant(too_few, true)).await.is_some_and(|verdict| !verdict.has(finding))
    }

    /// Fewer is no worse, unless the rule wants more.
    async fn only_scales_down(&mut self, place: &'static str, finding: &Finding) -> bool {
        let Some([old, new]) = lowered_count(self.request, place) else { return false };
        let text = format!("{} {}", finding.message, Value::Object(self.applied.loaded.spec.settings.clone()));
        let figures =
            text.split(|character: char| !character.is_ascii_digit()).filter_map(|digits| digits.parse::<u16>().ok());
        let around = figures.take(MAX_FIGURES).map(i64::from).flat_map(|figure| (figure - 1).max(0)..=figure + 1);
        let counts: BTreeSet<i64> = around.chain(USUAL_COUNTS).chain([old]).collect();
        // The first that the rule accepts tells which way it pulls. One on the way down means that this goes too far.
        // A rule that wants more often accepts 0 too.
        let (passed, lower) = (counts.range(new + 1..=old), counts.range(..new).filter(|count| **count > 0));
        for &tried in passed.chain(lower).chain(counts.range(old..)) {
            let Some(verdict) = self.verdict(Variant::Count(place, tried)).await else {
                if tried < new { continue } else { return false }
            };
            if !verdict.alike(finding).any(|number| verdict.findings.reads.dependencies(number).covers(place)) {
                return tried < new;
            }
        }
        true
    }
}

fn add_strings<'v>(value: &'v Value, strings: &mut HashSet<&'v str>) {
    match value {
        Value::String(text) => _ = strings.insert(text),
        Value::Array(items) => items.iter().for_each(|item| add_strings(item, strings)),
        Value::Object(entries) => entries.iter().for_each(|(key, value)| {
            strings.insert(key);
            add_strings(value, strings);
        }),
        _ => {}
    }
}
