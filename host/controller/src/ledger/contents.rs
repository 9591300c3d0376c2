//! What the Secret holds, and what can go from it.
//!
//! Each replica times a key from when it first saw it, so clocks need not agree.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use stile_kube::{Watch, version_of};
use stile_pipeline::{Assumed, HELD_FOR, Write};
use stile_values::Node;

const WRITE_PREFIX: &str = "write.";

/// The changes to the Secret's `data`, in which null removes a key.
pub(super) type Patch = Map<String, Value>;

#[derive(Default)]
pub(super) struct Contents(BTreeMap<String, Record>);

#[derive(Clone)]
struct Record {
    since: Instant,
    /// In base64.
    bytes: usize,
    value: Recorded,
}

#[derive(Clone)]
enum Recorded {
    Write(Assumed),
    Stored(StoredUpTo),
    Unreadable,
}

/// Left in place of the writes that were taken out because they are stored: a watch that has reached this
/// `resourceVersion` shows them all.
#[derive(Clone, Deserialize, Serialize)]
struct StoredUpTo {
    kind: String,
    version: u64,
}

pub(super) fn key_of(id: u64) -> String {
    format!("{WRITE_PREFIX}{id:016x}")
}

impl Record {
    fn read(key: &str, text: &str) -> Self {
        let (json, since) = (BASE64_STANDARD.decode(text).unwrap_or_default(), Instant::now());
        let value = match key.strip_prefix(WRITE_PREFIX).and_then(|id| u64::from_str_radix(id, 16).ok()) {
            Some(id) => {
                Write::from_json(&json).map(|write| Recorded::Write(Assumed { id, write: write.into(), since }))
            }
            None => serde_json::from_slice(&json).ok().map(Recorded::Stored),
        };
        Self { since, bytes: key.len() + text.len(), value: value.unwrap_or(Recorded::Unreadable) }
    }

    fn has_expired(&self) -> bool {
        self.since.elapsed() >= HELD_FOR
    }
}

impl Contents {
    /// The contents of a later version of the Secret. A key's value never changes.
    pub fn followed_by(&self, secret: Node<'_>) -> Self {
        let record = |(key, text): (&str, Node<'_>)| {
            let known = self.0.get(key).cloned();
            (key.to_owned(), known.unwrap_or_else(|| Record::read(key, text.as_str().unwrap_or_default())))
        };
        Self(secret.get("data").unwrap_or(Node::NULL).entries().map(record).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, id: u64) -> bool {
        self.0.contains_key(&key_of(id))
    }

    pub fn has_writes(&self) -> bool {
        self.0.values().any(|record| matches!(record.value, Recorded::Write(_)))
    }

    fn current(&self) -> impl Iterator<Item = (&String, &Record)> {
        self.0.iter().filter(|(_, record)| !record.has_expired())
    }

    fn writes(&self) -> impl Iterator<Item = (&String, &Record, &Assumed)> {
        self.current().filter_map(|(key, record)| match &record.value {
            Recorded::Write(assumed) => Some((key, record, assumed)),
            Recorded::Stored(_) | Recorded::Unreadable => None,
        })
    }

    fn marks<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = (&'a String, u64)> {
        self.current().filter_map(move |(key, record)| match &record.value {
            Recorded::Stored(stored) if stored.kind == kind => Some((key, stored.version)),
            _ => None,
        })
    }

    /// The writes of a kind that can still be stored, as far as its watch shows.
    pub fn assumed<'a>(&'a self, kind: &'a str, watch: &'a Watch) -> impl Iterator<Item = &'a Assumed> {
        let all = self.writes().map(|(.., assumed)| assumed);
        all.filter(move |assumed| assumed.write.kind == kind && ended_at(&assumed.write, watch).is_none())
    }

    pub fn stored_up_to(&self, kind: &str) -> u64 {
        self.marks(kind).map(|(_, version)| version).max().unwrap_or_default()
    }

    /// How many bytes the writes in each namespace would take after `patch`.
    pub fn bytes_by_namespace(&self, patch: &Patch) -> HashMap<String, usize> {
        let mut bytes = HashMap::new();
        for (_, record, assumed) in self.writes().filter(|(key, ..)| !patch.contains_key(*key)) {
            *bytes.entry(assumed.write.key.0.clone()).or_default() += record.bytes;
        }
        bytes
    }

    /// Takes out what has expired, and the writes that these watches show.
    pub fn cleanup(&self, watches: &HashMap<String, Arc<Watch>>) -> Patch {
        let expired = self.0.iter().filter(|(_, record)| record.has_expired());
        let mut patch: Patch = expired.map(|(key, _)| (key.clone(), Value::Null)).collect();
        let mut reached = HashMap::<&str, u64>::new();
        for (key, _, Assumed { write, .. }) in self.writes() {
            if let Some(version) = watches.get(&write.kind).and_then(|watch| ended_at(write, watch)) {
                patch.insert(key.clone(), Value::Null);
                let highest = reached.entry(&write.kind).or_default();
                *highest = version.max(*highest);
            }
        }
        // A mark has a new key each time, so that a patch from another replica cannot put a lower one in its place.
        for (kind, version) in reached.into_iter().filter(|(kind, version)| *version > self.stored_up_to(kind)) {
            patch.extend(self.marks(kind).map(|(key, _)| (key.clone(), Value::Null)));
            let mark = json!(StoredUpTo { kind: kind.to_owned(), version }).to_string();
            patch.insert(format!("stored.{:016x}", fastrand::u64(..)), BASE64_STANDARD.encode(mark).into());
        }
        patch
    }
}

/// The version of an event which shows that a write was stored, or never will be. An UPDATE or a DELETE that finds
/// its object changed is reviewed anew.
fn ended_at(write: &Write, watch: &Watch) -> Option<u64> {
    let shown = watch.objects().get(&write.key.0, &write.key.1).and_then(|stored| {
        let version = version_of(stored.root());
        let has_ended = match write.replaces {
            Some(replaced) => version > replaced,
            None => write.uid.is_empty() || stored.root().str_at("/metadata/uid") == Some(&*write.uid),
        };
        has_ended.then_some(version)
    });
    shown.or_else(|| watch.deleted_at(&write.uid))
}
