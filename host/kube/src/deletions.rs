//! The objects that a watch has lately seen deleted.

use std::collections::HashMap;

/// At least this many are remembered, and at most twice as many.
const REMEMBERED: usize = 2048;

/// For each `uid`, the `resourceVersion` of its deletion.
#[derive(Default)]
pub(crate) struct Deletions {
    newer: HashMap<String, u64>,
    older: HashMap<String, u64>,
}

impl Deletions {
    pub fn add(&mut self, uid: &str, version: u64) {
        if self.newer.len() >= REMEMBERED {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(uid.to_owned(), version);
    }

    pub fn version_of(&self, uid: &str) -> Option<u64> {
        self.newer.get(uid).or_else(|| self.older.get(uid)).copied()
    }
}
