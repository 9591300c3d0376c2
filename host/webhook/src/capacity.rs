//! How much work the server takes on at once. It refuses the rest.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::sync::{Notify, Semaphore, SemaphorePermit};

use crate::budget::{Budget, Charge, Limit};
use crate::limits::{MAX_BUFFERED_BYTES, MAX_REVIEWS};
use crate::refusal::Refusal;

/// A review above this size leaves a quarter of the bytes to smaller ones.
const LARGE_REVIEW_BYTES: usize = 256 << 10;
/// What a request is charged before its body comes, so that those which never send one are bounded too.
const LEAST_CHARGE_BYTES: usize = 8 << 10;
/// A large review evicts no body that is younger than this, or large reviews could keep each other from ever arriving.
const SLOW_BODY: Duration = Duration::from_millis(500);
/// While connections are scarce, a body may take no longer than this.
const STALLED_BODY: Duration = Duration::from_secs(2);

/// With no more than this many waiting, a delay is the machine's, and refusing would not help.
const SHORT_QUEUE: usize = 32;
/// How many reviews may wait for slow policies as long as their requests allow.
const MAX_PATIENT: usize = 128;
/// A burst is worth waiting out, since the API server would take a second to try again.
const BURST_WAIT: Duration = Duration::from_millis(500);
/// In its place once reviews are being shed, so that those that are judged are judged soon.
const OVERLOAD_WAIT: Duration = Duration::from_millis(50);
const OVERLOAD_LASTS: Duration = Duration::from_secs(1);
/// Policies are cut off at the deadline. The host gets this much more, to make an answer of that.
const OVERRUN: Duration = Duration::from_secs(1);

/// How many threads the server's runtime needs. Most policies run on those threads, so one more than there are turns
/// stays free to accept connections, answer probes and refuse reviews. Else a backlog would lie unseen in the sockets.
pub fn worker_threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from) + 1
}

/// One for each processor.
struct Turns(Semaphore);

impl Default for Turns {
    fn default() -> Self {
        Self(Semaphore::new(worker_threads() - 1))
    }
}

#[derive(Default)]
pub(crate) struct Capacity {
    turns: Turns,
    reviews: AtomicUsize,
    /// For a turn on a processor.
    waiting: AtomicUsize,
    patient: AtomicUsize,
    last_shed: Mutex<Option<Instant>>,
    bodies: Budget,
}

/// One request's permit, given back on drop.
pub(crate) struct RequestPermit<'a> {
    capacity: &'a Capacity,
    charge: Charge,
    evicted: Arc<Notify>,
    is_judged: bool,
}

impl Capacity {
    /// A permit for a request whose body is still to come.
    pub fn enter(&self) -> Result<RequestPermit<'_>, Refusal> {
        if self.reviews() >= MAX_REVIEWS {
            return Err(Refusal::TooManyReviews);
        }
        let evicted = Arc::new(Notify::new());
        let charge = self.bodies.charge(LEAST_CHARGE_BYTES, limit_for(LEAST_CHARGE_BYTES), Arc::clone(&evicted));
        Ok(RequestPermit { capacity: self, charge: charge.ok_or(Refusal::TooManyBytes)?, evicted, is_judged: false })
    }

    /// Frees the connections that only wait for a body.
    pub fn refuse_stalled(&self) {
        self.bodies.evict_older_than(STALLED_BODY);
    }

    /// Waits for a processor, and keeps it until `work` ends or first waits for something.
    pub async fn in_turn<T>(
        &self,
        deadline: Instant,
        work: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        let (turn, mut work) = (self.wait_for_turn(deadline).await?, pin!(work));
        if let Poll::Ready(done) = poll_fn(|context| Poll::Ready(work.as_mut().poll(context))).await {
            return done;
        }
        drop(turn);
        // The line for slow policies' threads is in the sandbox. Its head is served, and its tail refused early.
        match take(&self.patient, 1, MAX_PATIENT).map(|_| Waiting(&self.patient)) {
            Some(_place) => {
                tokio::time::timeout_at((deadline + OVERRUN).into(), work).await.unwrap_or(Err(Refusal::OutOfTime))
            }
            None => tokio::time::timeout(BURST_WAIT, work).await.unwrap_or(Err(Refusal::Backlog)),
        }
    }

    async fn wait_for_turn(&self, deadline: Instant) -> Result<SemaphorePermit<'_>, Refusal> {
        if let Ok(turn) = self.turns.0.try_acquire() {
            return Ok(turn);
        }
        let (start, waiting, mut turn) = (Instant::now(), Waiting(&self.waiting), pin!(self.turns.0.acquire()));
        waiting.0.fetch_add(1, Ordering::Relaxed);
        loop {
            if let Ok(turn) = tokio::time::timeout(OVERLOAD_WAIT, &mut turn).await {
                return turn.map_err(|_| Refusal::Backlog);
            }
            let is_long = waiting.0.load(Ordering::Relaxed) > SHORT_QUEUE;
            if Instant::now() >= deadline || (is_long && self.is_too_long(start.elapsed())) {
                return Err(Refusal::Backlog);
            }
        }
    }

    fn is_too_long(&self, waited: Duration) -> bool {
        let mut last_shed = self.last_shed.lock().unwrap_or_else(PoisonError::into_inner);
        let is_overloaded = last_shed.is_some_and(|time| time.elapsed() < OVERLOAD_LASTS);
        let is_too_long = waited > if is_overloaded { OVERLOAD_WAIT } else { BURST_WAIT };
        *last_shed = is_too_long.then(Instant::now).or(*last_shed);
        is_too_long
    }

    /// How many reviews are being judged.
    pub fn reviews(&self) -> usize {
        self.reviews.load(Ordering::Relaxed)
    }
}

struct Waiting<'a>(&'a AtomicUsize);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl RequestPermit<'_> {
    /// Bytes are charged as they come, so that a client holds nothing by announcing a large body.
    pub fn grow_to(&self, bytes: usize) -> Result<(), Refusal> {
        self.charge.grow_to(bytes, limit_for(bytes)).ok_or(Refusal::TooManyBytes)
    }

    /// Ends once the permit has gone to another review, which it can until its body is whole.
    pub async fn evicted(&self) {
        self.evicted.notified().await;
    }

    /// The body is whole.
    pub fn arrive(&mut self) -> Result<(), Refusal> {
        self.charge.stop_waiting().ok_or(Refusal::Stalled)
    }

    /// A review counts only once it is whole, so that slow clients cannot take all the places.
    pub fn start_judging(&mut self) -> Result<(), Refusal> {
        take(&self.capacity.reviews, 1, MAX_REVIEWS).ok_or(Refusal::TooManyReviews)?;
        self.is_judged = true;
        Ok(())
    }
}

impl Drop for RequestPermit<'_> {
    fn drop(&mut self) {
        self.capacity.reviews.fetch_sub(usize::from(self.is_judged), Ordering::Relaxed);
    }
}

fn limit_for(review_bytes: usize) -> Limit {
    if review_bytes > LARGE_REVIEW_BYTES {
        Limit { bytes: MAX_BUFFERED_BYTES / 4 * 3, evicts_after: SLOW_BODY }
    } else {
        Limit { bytes: MAX_BUFFERED_BYTES, evicts_after: Duration::ZERO }
    }
}

fn take(used: &AtomicUsize, amount: usize, limit: usize) -> Option<usize> {
    let add = |used: usize| Some(used + amount).filter(|&total| total <= limit);
    used.try_update(Ordering::Relaxed, Ordering::Relaxed, add).ok()
}

#[cfg(test)]
mod tests {
    use stile_values::MAX_REVIEW_BYTES;

    use super::*;

    #[test]
    fn reviews_past_the_limit_are_refused_until_one_ends() {
        let capacity = Capacity::default();
        let mut permits: Vec<_> = (0..=MAX_REVIEWS).map(|_| capacity.enter().unwrap()).collect();
        let mut last = permits.pop().unwrap();
        permits.iter_mut().for_each(|permit| permit.start_judging().unwrap());
        assert!(matches!(capacity.enter(), Err(Refusal::TooManyReviews)));
        assert!(matches!(last.start_judging(), Err(Refusal::TooManyReviews)));
        permits.pop();
        assert!(last.start_judging().is_ok());
        drop((permits, last));
        assert_eq!(capacity.reviews(), 0);
    }

    #[tokio::test]
    async fn a_long_line_is_shed_and_work_that_waits_holds_no_turn() {
        let capacity = Capacity::default();
        let all = capacity.turns.0.acquire_many(capacity.turns.0.available_permits() as u32).await.unwrap();
        let late = capacity.in_turn(Instant::now(), async { Ok(()) }).await;
        assert!(matches!(late, Err(Refusal::Backlog)), "it waited past its deadline");
        let deadline = Instant::now() + Duration::from_secs(3600);
        let reviews =
            (0..=SHORT_QUEUE).map(|_| Box::pin(capacity.in_turn(deadline, std::future::pending::<Result<(), _>>())));
        let (first, _, rest) = futures::future::select_all(reviews).await;
        assert!(matches!(first, Err(Refusal::Backlog)));
        drop(all);
        tokio::select! {
            biased;
            _ = futures::future::select_all(rest) => panic!("a short line was shed"),
            last = capacity.in_turn(deadline, async { Ok(()) }) => assert!(last.is_ok()),
        }
    }

    #[tokio::test]
    async fn work_that_outlasts_its_deadline_is_dropped() {
        let endless = std::future::pending::<Result<(), _>>();
        let ended = Capacity::default().in_turn(Instant::now() - OVERRUN, endless).await;
        assert!(matches!(ended, Err(Refusal::OutOfTime)));
    }

    #[test]
    fn a_burst_may_wait_longer_than_an_overload() {
        let (capacity, moderate) = (Capacity::default(), 2 * OVERLOAD_WAIT);
        assert!(!capacity.is_too_long(moderate));
        assert!(capacity.is_too_long(2 * BURST_WAIT));
        assert!(capacity.is_too_long(moderate) && !capacity.is_too_long(OVERLOAD_WAIT / 2));
    }

    #[test]
    fn large_reviews_leave_room_for_small_ones() {
        let capacity = Capacity::default();
        let holding = |bytes| {
            let mut permit = capacity.enter()?;
            permit.grow_to(bytes).and_then(|()| permit.arrive()).map(|()| permit)
        };
        let largest: Vec<_> = std::iter::from_fn(|| holding(MAX_REVIEW_BYTES).ok()).collect();
        assert_eq!(largest.len(), 3);
        assert!(matches!(holding(LARGE_REVIEW_BYTES + 1), Err(Refusal::TooManyBytes)));
        let small: Vec<_> = std::iter::from_fn(|| holding(LARGE_REVIEW_BYTES).ok()).collect();
        assert_eq!(small.len(), 128);
        assert!(matches!(capacity.enter(), Err(Refusal::TooManyBytes)));
    }
}
