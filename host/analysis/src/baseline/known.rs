//! Pairing the objects of a run with the records of a baseline.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use anyhow::Result;
use stile_manifest::Manifest;
use stile_report::Fixed;

use super::entry::{Entry, Severity};
use super::file::{self, Identity, Record};

/// The most namesakes that an object is compared with, which keeps a run linear.
const MAX_CANDIDATES: usize = 64;

pub struct Known {
    document: Manifest,
    records: Vec<Record>,
    /// The records that no object has taken. Under no source are those whose object is not where it was.
    waiting: HashMap<(Identity, Option<PathBuf>), VecDeque<usize>>,
    /// The record and the number of each entry whose violation is gone.
    fixed: Vec<(usize, usize)>,
}

/// A record's entries, held against an object's violations.
struct Pairing {
    /// One for each violation.
    is_known: Vec<bool>,
    /// The numbers of the entries that no violation took.
    left: Vec<usize>,
}

impl Pairing {
    fn new(known: &[Entry], found: &[Entry]) -> Self {
        let mut left: BTreeMap<&Entry, Vec<usize>> = BTreeMap::new();
        known.iter().enumerate().for_each(|(number, entry)| left.entry(entry).or_default().push(number));
        let mut take = |entry: &Entry| left.get_mut(entry).and_then(Vec::pop).is_some();
        let mut is_known: Vec<bool> = found.iter().map(&mut take).collect();
        // A denial that has become a warning is no worse.
        for (is_known, entry) in is_known.iter_mut().zip(found) {
            *is_known = *is_known || take(&Entry { effect: Severity::Denied, ..entry.clone() });
        }
        Self { is_known, left: left.into_values().flatten().collect() }
    }

    fn differences(&self) -> (usize, usize) {
        (self.is_known.iter().filter(|is_known| !**is_known).count(), self.left.len())
    }
}

impl Known {
    /// `present` are all the objects of the run.
    pub fn read(
        path: &Path,
        present: impl Iterator<Item = Record>,
        may_have_left: impl Fn(&Path) -> bool,
    ) -> Result<Self> {
        let (document, records) = file::read(path)?;
        let present: HashSet<_> = present.map(|object| (object.identity(), Some(object.source))).collect();
        let mut waiting: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (index, record) in records.iter().enumerate() {
            let in_place = (record.identity(), Some(record.source.clone()));
            let stays = present.contains(&in_place) || !may_have_left(&record.source);
            let key = if stays { in_place } else { (in_place.0, None) };
            waiting.entry(key).or_default().push_back(index);
        }
        Ok(Self { document, records, waiting, fixed: Vec::new() })
    }

    /// Whether each of the object's violations is known, and the entries of which a failed policy could say nothing.
    pub fn take(&mut self, object: &Record, has_failed: impl Fn(&str) -> bool) -> (Vec<bool>, Vec<Entry>) {
        let in_place = (object.identity(), Some(object.source.clone()));
        let key = if self.waiting.contains_key(&in_place) { in_place } else { (in_place.0, None) };
        let nearest = self.waiting.get_mut(&key).and_then(|candidates| {
            let pair = |index: &usize| Pairing::new(&self.records[*index].violations, &object.violations);
            let pairings = candidates.iter().take(MAX_CANDIDATES).map(pair).enumerate();
            let (place, pairing) = pairings.min_by_key(|(_, pairing)| pairing.differences())?;
            Some((candidates.remove(place)?, pairing))
        });
        let Some((index, Pairing { is_known, left })) = nearest else {
            return (vec![false; object.violations.len()], Vec::new());
        };
        let mut undecided = Vec::new();
        for number in left {
            match &self.records[index].violations[number] {
                entry if has_failed(&entry.policy) => undecided.push(entry.clone()),
                _ => self.fixed.push((index, number)),
            }
        }
        (is_known, undecided)
    }

    /// What was fixed, and the records of objects that this run did not look for.
    pub fn finish(mut self, was_checked: impl Fn(&Path) -> bool) -> (Vec<Fixed>, Vec<Record>) {
        let mut unchecked = Vec::new();
        for &index in self.waiting.values().flatten() {
            match &self.records[index] {
                record if was_checked(&record.source) => {
                    self.fixed.extend((0..record.violations.len()).map(|number| (index, number)));
                }
                record => unchecked.push(record.clone()),
            }
        }
        self.fixed.sort_unstable();
        (self.fixed.iter().map(|&(index, number)| self.describe(index, number)).collect(), unchecked)
    }

    fn describe(&self, index: usize, number: usize) -> Fixed {
        let record = &self.records[index];
        let Entry { policy, rule, field, message, .. } = &record.violations[number];
        let colon = if field.is_empty() { "" } else { ": " };
        Fixed {
            file: self.document.source.clone(),
            line: self.document.line_of(&format!("/objects/{index}/violations/{number}")),
            text: format!(
                "{} no longer has this violation of {policy}/{rule}: {field}{colon}{message}",
                record.title()
            ),
        }
    }
}
