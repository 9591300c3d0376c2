//! Whether an evaluation runs on the thread that serves its request, or on one of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use stile_object::Request;
use stile_pipeline::{Evaluation, Failure, FailureKind, Outcome};

use crate::meter::{Lane, SLICE, Stop};
use crate::{Sandbox, threads};

/// Copying more than this into a guest uses up most of a slice.
const MAX_INLINE_OBJECT_BYTES: usize = 256 << 10;
/// After this many slow evaluations in a row, the next is not tried inline.
const SLOW_STREAK: u8 = 3;

/// One policy's threads, and how it has fared.
pub(crate) struct Pace {
    sandbox: Sandbox,
    threads: Arc<threads::Share>,
    slow_streak: AtomicU8,
}

impl Pace {
    pub fn new(sandbox: &Sandbox, team: Option<&str>) -> Self {
        Self { sandbox: sandbox.clone(), threads: sandbox.0.threads.share(team), slow_streak: AtomicU8::new(0) }
    }

    /// Tries `run` right here, and starts it again on a thread if it gives up with None.
    /// Nothing can tell: an evaluation has no effect but its findings.
    pub fn evaluate(
        &self,
        request: &Request,
        may_block: bool,
        run: impl Fn(Lane) -> Option<Outcome> + Send + 'static,
    ) -> Evaluation {
        let likely_slow = may_block
            || self.threads.is_of_team()
            || self.slow_streak.load(Ordering::Relaxed) >= SLOW_STREAK
            || request.subject().flat().len() > MAX_INLINE_OBJECT_BYTES;
        if !likely_slow && let Some(outcome) = run(Lane::Inline) {
            return Evaluation::Done(outcome);
        }
        Evaluation::Running(self.sandbox.0.threads.run(&self.threads, move |lane| {
            run(lane).unwrap_or_else(|| Failure::new(FailureKind::Host, Stop::NeedsThread.to_string()).into())
        }))
    }

    /// Takes note of an evaluation that has ended.
    pub fn note(&self, Outcome { result, elapsed }: &Outcome) {
        let before = self.slow_streak.load(Ordering::Relaxed);
        let streak = match result {
            // Requests that make a policy loop hold its threads, and the others must not be sent to wait for those.
            Err(Failure { kind: FailureKind::Time | FailureKind::Deadline, .. }) => before,
            _ if *elapsed > SLICE => before.saturating_add(1),
            _ => 0,
        };
        if streak != before {
            self.slow_streak.store(streak, Ordering::Relaxed);
        }
    }
}
