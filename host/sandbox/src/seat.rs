//! An evaluation's place among its policy's threads.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) struct Seat(Mutex<(OwnedSemaphorePermit, Option<Overtime>)>);

/// The places for evaluations that have run for longer than `after`.
#[derive(Clone)]
pub(crate) struct Overtime {
    pub after: Duration,
    pub places: Arc<Semaphore>,
}

impl Seat {
    pub fn new(permit: OwnedSemaphorePermit, overtime: Option<Overtime>) -> Self {
        Self(Mutex::new((permit, overtime)))
    }

    /// False if it is time to move, and there is no room.
    pub fn can_stay(&self, elapsed: Duration) -> bool {
        let (permit, overtime) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let due = overtime.take_if(|overtime| elapsed > overtime.after);
        due.is_none_or(|overtime| overtime.places.try_acquire_owned().map(|place| *permit = place).is_ok())
    }
}
