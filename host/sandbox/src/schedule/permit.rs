//! An evaluation's right to one of its policy's threads.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) struct ThreadPermit(Mutex<(OwnedSemaphorePermit, Option<SlowQuota>)>);

/// The threads for evaluations that have run for longer than `after`.
#[derive(Clone)]
pub(crate) struct SlowQuota {
    pub after: Duration,
    pub threads: Arc<Semaphore>,
}

impl ThreadPermit {
    pub fn new(permit: OwnedSemaphorePermit, slow_quota: Option<SlowQuota>) -> Self {
        Self(Mutex::new((permit, slow_quota)))
    }

    /// False if the evaluation has become slow, and the quota for slow ones is used up.
    pub fn can_stay(&self, elapsed: Duration) -> bool {
        let (permit, slow_quota) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let due = slow_quota.take_if(|slow_quota| elapsed > slow_quota.after);
        due.is_none_or(|slow_quota| slow_quota.threads.try_acquire_owned().map(|slow| *permit = slow).is_ok())
    }
}
