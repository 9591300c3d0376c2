//! Judging a write after those that came before it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use stile_object::Request;

use super::order::{Order, Validators, everything};
use super::view::{Choice, Seen, View};
use crate::ledger::{Assumed, HELD_FOR, Ledger, Write, leaves_alone};
use crate::review::{Review, Subject};
use crate::{Failure, FailureKind};

/// A write is in the ledger while it is judged for the last time. After this long it is taken to have been allowed.
const UNDECIDED_FOR: Duration = Duration::from_secs(1);
/// How long a review waits for the ledger if it can be answered without.
const SHORT_WAIT: Duration = Duration::from_secs(1);
/// For a review that has no deadline.
const DEFAULT_WAIT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

impl Review<'_> {
    /// Runs the validators of `order`. They come last, so that a write which any other denies is never assumed.
    pub(crate) async fn validate_in_order(&mut self, order: &Order, request: &Request, subject: Subject<'_>) {
        let decision = &self.decision;
        let before = [decision.violations.len(), decision.errors.len(), decision.notes.len()];
        let is_denied_anyway = !decision.allowed();
        let mut judging = Judging { review: self, order, request, subject, before, seen: Seen::default() };
        judging.judge(&decided(&order.ledger.known())).await;
        if !is_denied_anyway {
            judging.settle().await;
        }
    }
}

/// Those that will not be withdrawn any more.
fn decided(assumed: &[Assumed]) -> Vec<Assumed> {
    assumed.iter().filter(|each| each.since.elapsed() >= UNDECIDED_FOR).cloned().collect()
}

struct Judging<'a, 'p> {
    review: &'a mut Review<'p>,
    order: &'a Order,
    request: &'a Request,
    subject: Subject<'a>,
    /// How many violations, errors and notes the decision had without these validators.
    before: [usize; 3],
    /// What the present verdict rests on.
    seen: Seen,
}

impl Judging<'_, '_> {
    fn is_allowed(&self) -> bool {
        self.review.decision.allowed()
    }

    fn has_read(&self) -> bool {
        !self.seen.readers.is_empty()
    }

    /// Whether the verdict would be the same with these writes.
    fn holds_with(&self, assumed: &[Assumed]) -> bool {
        self.view(assumed, Choice::new()).confirms(&self.seen)
    }

    /// Turns a verdict from memory into one that holds on every replica.
    async fn settle(&mut self) {
        let (ledger, request) = (&*self.order.ledger, self.request);
        let parts = self.review.pipeline.ordered.wanted_parts(request, &self.seen);
        // One that has read others must be seen by them, even in parts that only another replica knows to be wanted.
        let is_visible = !request.head.is_dry_run()
            && !leaves_alone(request, &if self.has_read() { everything() } else { parts.clone() });
        let now = Instant::now();
        // The rest of the time is for asking the policies again.
        let wait = self.review.deadline.map_or(DEFAULT_WAIT, |end| end.saturating_duration_since(now) * 3 / 4);
        let (soon, deadline) = (now + wait.min(SHORT_WAIT), now + wait);

        if self.has_read()
            && !(is_visible && self.is_allowed())
            && let Ok(assumed) = ledger.read(soon).await
            && !self.holds_with(&assumed)
        {
            self.judge(&assumed).await;
        }
        let mut patience = None;
        while is_visible && self.is_allowed() {
            let write = Write::of(request, self.order.key.clone(), &ledger.api_version(), &parts);
            // A verdict that rests on no other write stands even if the ledger does not answer.
            let is_ordered = self.assume(Arc::new(write), if self.has_read() { deadline } else { soon }).await;
            if self.is_allowed() || !is_ordered {
                break;
            }
            self.wait_for_withdrawals(*patience.get_or_insert(deadline.min(Instant::now() + UNDECIDED_FOR))).await;
        }
        if !self.is_allowed() && self.seen.latest.is_some() {
            self.review.decision.notes.push(format!(
                "a write that was allowed but is not stored yet was counted; if something else refuses it, \
                 it stops counting within {HELD_FOR:?}"
            ));
        }
    }

    /// Enters the write in the ledger, and leaves it there if it is still allowed after those that came before.
    /// False if those could not be had.
    async fn assume(&mut self, write: Arc<Write>, deadline: Instant) -> bool {
        let ledger = &*self.order.ledger;
        let mut entry = Entry { ledger, id: ledger.new_id(), is_kept: false };
        let earlier = ledger.enter(entry.id, Arc::clone(&write), deadline).await;
        let tries: Vec<u64> =
            earlier.iter().flatten().filter(|each| each.write.repeats(&write)).map(|each| each.id).collect();
        let ordered = match earlier {
            Ok(earlier) => self.judge_after(earlier, deadline).await,
            Err(problem) => Err(problem),
        };
        if let Err(problem) = &ordered {
            self.fail(problem);
        }
        entry.is_kept = self.is_allowed();
        // Or a client that keeps retrying would fill the ledger.
        tries.into_iter().filter(|_| entry.is_kept).for_each(|id| ledger.withdraw(id));
        ordered.is_ok()
    }

    /// Judges the write after the `earlier` ones. If too little of one is shared, it waits until that is stored.
    async fn judge_after(&mut self, mut earlier: Vec<Assumed>, deadline: Instant) -> Result<(), String> {
        let mut pauses = Pauses::until(deadline);
        loop {
            if !self.holds_with(&earlier) {
                self.judge(&earlier).await;
            }
            if !self.seen.is_incomplete {
                return Ok(());
            }
            if !pauses.take().await {
                return Err("one that it may depend on was allowed, and is not stored yet".into());
            }
            let left = self.order.ledger.read(deadline).await?;
            earlier.retain(|each| left.iter().any(|other| other.id == each.id || other.write.repeats(&each.write)));
        }
    }

    /// The writes that stand in this one's way may be about to be denied themselves. This waits, outside the ledger,
    /// until it is allowed without them or denied by what will stay.
    async fn wait_for_withdrawals(&mut self, deadline: Instant) {
        let mut pauses = Pauses::until(deadline);
        while !self.is_allowed()
            && self.seen.latest.is_some_and(|since| since.elapsed() < UNDECIDED_FOR)
            && pauses.take().await
            && let Ok(assumed) = self.order.ledger.read(deadline).await
        {
            if !self.holds_with(&assumed) {
                self.judge(&decided(&assumed)).await;
                if !self.is_allowed() {
                    return;
                }
                self.judge(&assumed).await;
            }
        }
    }

    /// Replaces the verdict. An update may yet be refused, so the write must pass whichever of them are stored.
    async fn judge(&mut self, assumed: &[Assumed]) {
        self.seen = self.judge_in(self.view(assumed, Choice::new())).await;
        for outcome in self.seen.other_outcomes() {
            if self.is_allowed() {
                let seen = self.judge_in(self.view(assumed, outcome)).await;
                self.seen.add(seen);
            }
        }
    }

    async fn judge_in(&mut self, view: View) -> Seen {
        let (view, decision) = (Arc::new(view), &mut self.review.decision);
        let [violations, errors, notes] = self.before;
        decision.violations.truncate(violations);
        decision.errors.truncate(errors);
        decision.notes.truncate(notes);
        self.review.validators = Validators::within(self.order, &view);
        self.review.validate(self.request, self.subject).await;
        self.review.validators = Validators::default();
        view.take_seen()
    }

    fn view(&self, assumed: &[Assumed], choice: Choice) -> View {
        // Earlier tries at the same object never stand in its way.
        let others: Vec<Assumed> = assumed.iter().filter(|each| each.write.key != self.order.key).cloned().collect();
        let head = &self.request.head;
        View::new(&self.review.pipeline.context, (&head.group, &head.kind), &others, choice)
    }

    /// Leaves a write that would be allowed to the `onError` of the policies whose lookups may have missed something.
    fn fail(&mut self, problem: &str) {
        if !self.is_allowed() {
            return;
        }
        let message = format!("it cannot see the other writes of {} in time: {problem}", self.request.head.kind);
        for &policy in &self.seen.readers {
            if let Some(applied) = self.review.apply(policy, self.request, self.subject) {
                let failure = Failure::new(FailureKind::Context, &*message);
                self.review.fail(applied, failure, self.subject, self.request.subject());
            }
        }
    }
}

/// Each is longer than the last.
struct Pauses {
    next: Duration,
    deadline: Instant,
}

impl Pauses {
    fn until(deadline: Instant) -> Self {
        Self { next: FIRST_PAUSE, deadline }
    }

    /// False, at once, if it would end too late.
    async fn take(&mut self) -> bool {
        let fits = Instant::now() + self.next < self.deadline;
        if fits {
            tokio::time::sleep(self.next).await;
            self.next = (self.next * 2).min(LONGEST_PAUSE);
        }
        fits
    }
}

/// An entry in the ledger. It is withdrawn on drop, as when the review is given up, unless it is kept.
struct Entry<'a> {
    ledger: &'a dyn Ledger,
    id: u64,
    is_kept: bool,
}

impl Drop for Entry<'_> {
    fn drop(&mut self) {
        if !self.is_kept {
            self.ledger.withdraw(self.id);
        }
    }
}
