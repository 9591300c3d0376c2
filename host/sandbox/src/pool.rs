//! Instances that are kept warm between evaluations, within a bound for the whole process.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::Duration;

/// For the whole process. Teams have an eighth of it, so they cannot push the cluster's policies out.
pub(crate) const MAX_INSTANCES: usize = 512;
const MAX_BYTES: usize = 128 << 20;
const MAX_INSTANCE_BYTES: usize = 32 << 20;
/// An instance expires when it was not used between two sweeps.
const SWEEP_EVERY: Duration = Duration::from_secs(10);

/// What all the pools of a sandbox share.
pub(crate) struct Pools {
    cluster: Arc<Budget>,
    teams: Arc<Budget>,
    all: Mutex<Vec<Weak<dyn Sweep>>>,
}

impl Pools {
    /// Its thread ends some time after it is dropped.
    pub fn start() -> std::io::Result<Arc<Self>> {
        let share = |eighths: usize| Budget::new(MAX_INSTANCES / 8 * eighths, MAX_BYTES / 8 * eighths);
        let pools = Arc::new(Self { cluster: share(7), teams: share(1), all: Mutex::default() });
        let weak = Arc::downgrade(&pools);
        thread::Builder::new().name("sweep".into()).spawn(move || {
            while weak.upgrade().map(|pools| pools.sweep()).is_some() {
                thread::sleep(SWEEP_EVERY);
            }
        })?;
        Ok(pools)
    }

    pub fn add<T: Send + 'static>(&self, is_team: bool) -> Arc<Pool<T>> {
        let budget = Arc::clone(if is_team { &self.teams } else { &self.cluster });
        let pool = Arc::new(Pool { budget, idle: Mutex::new(Vec::new()) });
        lock(&self.all).push(Arc::downgrade(&pool) as Weak<dyn Sweep>);
        pool
    }

    fn sweep(&self) {
        let mut all = lock(&self.all);
        all.retain(|pool| pool.strong_count() > 0);
        let pools = all.clone();
        drop(all);
        pools.iter().filter_map(Weak::upgrade).for_each(|pool| pool.sweep());
        [&self.cluster, &self.teams].iter().for_each(|budget| budget.has_refused.store(false, Relaxed));
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The room that is left.
struct Budget {
    instances: AtomicUsize,
    bytes: AtomicUsize,
    /// Since the last sweep.
    has_refused: AtomicBool,
}

impl Budget {
    fn new(instances: usize, bytes: usize) -> Arc<Self> {
        Arc::new(Self { instances: instances.into(), bytes: bytes.into(), has_refused: false.into() })
    }

    fn spend(&self, room: &AtomicUsize, amount: usize) -> Option<()> {
        let spent = room.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(amount));
        spent.map(drop).map_err(|_| self.has_refused.store(true, Relaxed)).ok()
    }
}

/// An instance holds its part of the budget while it runs too, so that reusing it writes to nothing that is shared.
struct Lease {
    budget: Arc<Budget>,
    bytes: usize,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.instances.fetch_add(1, Relaxed);
        self.budget.bytes.fetch_add(self.bytes, Relaxed);
    }
}

/// An instance that may go into a pool. Dropping it discards it.
pub(crate) struct Kept<T> {
    instance: Box<T>,
    lease: Option<Lease>,
    last_thread: usize,
    is_recent: bool,
}

impl<T> Kept<T> {
    pub fn new(instance: T) -> Self {
        Self { instance: Box::new(instance), lease: None, last_thread: 0, is_recent: true }
    }

    /// None if there is no room for it.
    fn reserve(&mut self, budget: &Arc<Budget>, bytes: usize) -> Option<()> {
        if self.lease.is_none() {
            budget.spend(&budget.instances, 1)?;
        }
        let lease = self.lease.get_or_insert_with(|| Lease { budget: Arc::clone(budget), bytes: 0 });
        if bytes > lease.bytes {
            budget.spend(&budget.bytes, bytes - lease.bytes)?;
            lease.bytes = bytes;
        }
        Some(())
    }
}

impl<T> Deref for Kept<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.instance
    }
}

impl<T> DerefMut for Kept<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.instance
    }
}

/// Gives the kernel back whole pages of a linear memory, which then read as what is mapped there. When an instance is
/// dropped, Wasmtime would keep its pages for the slot's next one, outside any budget, and reloads would fill every slot.
#[allow(unsafe_code, reason = "calls the C library")]
pub(crate) fn release(memory: &mut [u8]) -> std::io::Result<()> {
    // SAFETY: a linear memory is a private mapping of whole pages, so this only sets the borrowed bytes back to what
    // was mapped.
    match unsafe { libc::madvise(memory.as_mut_ptr().cast(), memory.len(), libc::MADV_DONTNEED) } {
        0 => Ok(()),
        _ => Err(std::io::Error::last_os_error()),
    }
}

/// One policy's idle instances, the last used last. They go with the policy.
pub(crate) struct Pool<T> {
    budget: Arc<Budget>,
    idle: Mutex<Vec<Kept<T>>>,
}

fn this_thread() -> usize {
    thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| std::ptr::from_ref(place).addr())
}

impl<T> Pool<T> {
    /// It prefers the one that this thread had, which is likely still in the processor's cache.
    pub fn take(&self) -> Option<Kept<T>> {
        let (thread, mut idle) = (this_thread(), lock(&self.idle));
        let index = idle.iter().rposition(|kept| kept.last_thread == thread).or(idle.len().checked_sub(1))?;
        Some(idle.remove(index))
    }

    /// Keeps an instance that has been reset and holds `bytes` of memory, if there is room.
    pub fn put(&self, mut kept: Kept<T>, bytes: usize) {
        if bytes <= MAX_INSTANCE_BYTES && kept.reserve(&self.budget, bytes).is_some() {
            (kept.last_thread, kept.is_recent) = (this_thread(), true);
            lock(&self.idle).push(kept);
        }
    }
}

trait Sweep: Send + Sync {
    fn sweep(&self);
}

impl<T: Send> Sweep for Pool<T> {
    /// A policy that is seldom asked keeps one instance, unless another needs the room.
    fn sweep(&self) {
        let mut idle = lock(&self.idle);
        let spared = usize::from(!self.budget.has_refused.load(Relaxed));
        let count = idle.iter().take_while(|kept| !kept.is_recent).count().min(idle.len().saturating_sub(spared));
        let expired: Vec<Kept<T>> = idle.drain(..count).collect();
        idle.iter_mut().for_each(|kept| kept.is_recent = false);
        // Freeing them takes system calls, for which evaluations must not wait.
        drop(idle);
        drop(expired);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pools(instances: usize, bytes: usize) -> Pools {
        Pools { cluster: Budget::new(instances, bytes), teams: Budget::new(1, bytes), all: Mutex::default() }
    }

    fn held(pool: &Pool<u8>) -> Vec<u8> {
        lock(&pool.idle).iter().map(|kept| **kept).collect()
    }

    #[test]
    fn all_policies_together_keep_to_the_count_and_a_dropped_one_frees_its_share() {
        let pools = pools(2, 100);
        let (old, new, team) = (pools.add(false), pools.add(false), pools.add(true));
        for pool in [&team, &old, &new] {
            (0..3).for_each(|number| pool.put(Kept::new(number), 1));
        }
        assert_eq!((held(&team), held(&old), held(&new)), (vec![0], vec![0, 1], vec![]));
        drop(old);
        (0..3).for_each(|number| new.put(Kept::new(number), 50));
        assert_eq!(held(&new), [0, 1]);
    }

    #[test]
    fn an_instance_that_outgrows_the_room_is_discarded() {
        let pool = pools(9, 100).add(false);
        pool.put(Kept::new(1), 60);
        pool.put(Kept::new(2), 60);
        pool.put(pool.take().unwrap(), 100);
        assert_eq!(held(&pool), [1]);
        pool.put(pool.take().unwrap(), 101);
        pool.put(Kept::new(3), 100);
        assert_eq!(held(&pool), [3]);
    }

    #[test]
    fn unused_instances_expire_and_the_last_only_for_a_policy_that_lacks_room() {
        let pools = pools(3, 100);
        let (quiet, busy) = (pools.add(false), pools.add(false));
        (0..3).for_each(|number| quiet.put(Kept::new(number), 1));
        pools.sweep();
        assert_eq!(held(&quiet), [0, 1, 2]);
        pools.sweep();
        assert_eq!(held(&quiet), [2]);
        (3..6).for_each(|number| busy.put(Kept::new(number), 1));
        pools.sweep();
        assert_eq!((held(&quiet), held(&busy)), (vec![], vec![3, 4]));
    }
}
