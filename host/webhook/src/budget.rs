//! A limit on memory, in which those that wait for a client make room for others, the oldest first.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

/// Clones share the count.
#[derive(Clone, Default)]
pub(crate) struct Budget(Arc<Mutex<Usage>>);

#[derive(Default)]
struct Usage {
    bytes: usize,
    next_id: u64,
    /// The charges that can be evicted, by id and so by age.
    waiting: BTreeMap<u64, Waiting>,
}

struct Waiting {
    since: Instant,
    bytes: usize,
    evicted: Arc<Notify>,
}

#[derive(Clone, Copy)]
pub(crate) struct Limit {
    /// For all charges together.
    pub bytes: usize,
    /// How long another charge must have waited to be evicted for this one.
    pub evicts_after: Duration,
}

/// Bytes of a budget, given back on drop.
pub(crate) struct Charge {
    budget: Budget,
    id: u64,
    /// What it holds once it no longer waits.
    kept: usize,
}

impl Budget {
    /// The holder must free its memory as soon as `evicted` is notified.
    pub fn charge(&self, bytes: usize, limit: Limit, evicted: Arc<Notify>) -> Option<Charge> {
        let (since, mut usage) = (Instant::now(), self.usage());
        let id = usage.next_id;
        usage.take(id, bytes, limit)?;
        usage.next_id += 1;
        usage.waiting.insert(id, Waiting { since, bytes, evicted });
        Some(Charge { budget: self.clone(), id, kept: 0 })
    }

    pub fn evict_older_than(&self, age: Duration) {
        let mut usage = self.usage();
        while usage.evict_oldest(u64::MAX, age).is_some() {}
    }

    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Usage {
    fn take(&mut self, id: u64, bytes: usize, limit: Limit) -> Option<()> {
        while self.bytes + bytes > limit.bytes {
            self.evict_oldest(id, limit.evicts_after)?;
        }
        self.bytes += bytes;
        Some(())
    }

    fn evict_oldest(&mut self, below_id: u64, age: Duration) -> Option<()> {
        let oldest = self.waiting.first_entry().filter(|it| *it.key() < below_id && it.get().since.elapsed() >= age)?;
        let Waiting { bytes, evicted, .. } = oldest.remove();
        self.bytes -= bytes;
        evicted.notify_one();
        Some(())
    }
}

impl Charge {
    /// None if there is no room, or if it has been evicted.
    pub fn grow_to(&self, bytes: usize, limit: Limit) -> Option<()> {
        let mut usage = self.budget.usage();
        let more = bytes.saturating_sub(usage.waiting.get(&self.id)?.bytes);
        usage.take(self.id, more, limit)?;
        usage.waiting.get_mut(&self.id)?.bytes += more;
        Some(())
    }

    /// From now on it cannot be evicted. None if it has been.
    pub fn stop_waiting(&mut self) -> Option<()> {
        self.kept = self.budget.usage().waiting.remove(&self.id)?.bytes;
        Some(())
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        let mut usage = self.budget.usage();
        usage.bytes -= usage.waiting.remove(&self.id).map_or(self.kept, |waiting| waiting.bytes);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const LIMIT: Limit = Limit { bytes: 30, evicts_after: Duration::ZERO };

    #[test]
    fn the_oldest_that_still_waits_makes_room() {
        let (budget, signals) = (Budget::default(), [(); 3].map(|()| Arc::new(Notify::new())));
        let [mut kept, mut older, newer] = signals.clone().map(|evicted| budget.charge(10, LIMIT, evicted).unwrap());
        kept.stop_waiting().unwrap();
        let patient = Limit { evicts_after: Duration::from_secs(3600), ..LIMIT };
        assert!(budget.charge(1, patient, Arc::default()).is_none());
        assert!(older.grow_to(11, LIMIT).is_none(), "it evicted itself or a newer one");

        let last = budget.charge(10, LIMIT, Arc::default()).unwrap();

        assert_eq!(signals.map(|evicted| evicted.notified().now_or_never().is_some()), [false, true, false]);
        assert!(older.stop_waiting().is_none());
        assert!(last.grow_to(20, LIMIT).is_some() && last.grow_to(21, LIMIT).is_none());
        drop((kept, older, newer, last));
        assert_eq!(budget.usage().bytes, 0);
    }
}
