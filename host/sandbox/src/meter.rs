//! The time and the memory of one guest call.

use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};
use stile_api::Limits;
use stile_pipeline::{Failure, FailureKind};
use stile_values::Quantity;
use wasmtime::{CallHook, Engine, ResourceLimiter, Store, UpdateDeadline};

use crate::engine::{MAX_TABLE_ELEMENTS, Ticker};
use crate::schedule::{ExecutionMode, SLICE};

const LONG: Duration = Duration::from_millis(2);

/// How soon a guest that waits learns that its request was given up.
pub(crate) const WAKE_EVERY: Duration = Duration::from_millis(20);

/// Why the host ended a guest call.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    #[error("the call needs a thread of its own")]
    NeedsThread,
    #[error("{}", .0.message)]
    Failed(Failure),
}

impl Stop {
    pub fn error(kind: FailureKind, message: impl Into<String>) -> wasmtime::Error {
        wasmtime::Error::new(Self::Failed(Failure::new(kind, message)))
    }
}

/// Processor time and sleep count; waiting for a processor does not.
pub(crate) struct Meter {
    limits: Limits,
    mode: ExecutionMode,
    started: Instant,
    cpu_at_start: Duration,
    slept: Duration,
    memory: usize,
    /// The part of `memory` that is the host's.
    exempt: usize,
    /// The part of `memory` that is in tables.
    tables: usize,
    last_tick: u32,
}

/// The state of a guest of any sort.
pub(crate) trait Metered: Send + 'static {
    fn meter(&mut self) -> (&mut Meter, &Ticker);
}

/// A store whose guest keeps to its limits.
pub(crate) fn metered_store<T: Metered>(engine: &Engine, mut state: T) -> Store<T> {
    let (meter, ticker) = state.meter();
    ticker.keep_awake();
    meter.last_tick = ticker.ticks();
    let mut store = Store::new(engine, state);
    store.limiter(|state| state.meter().0);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|mut store| on_new_tick(store.data_mut()).map(|()| UpdateDeadline::Continue(1)));
    // A guest looks at the epoch only as a function or a loop starts, and between those it can call the host any
    // number of times.
    store.call_hook(|mut store, hook| match hook {
        CallHook::CallingHost => on_new_tick(store.data_mut()),
        _ => Ok(()),
    });
    store
}

/// Starts the clock for another call in the same store.
pub(crate) fn restart<T: Metered>(store: &mut Store<T>, mode: ExecutionMode) {
    let (meter, ticker) = store.data_mut().meter();
    ticker.keep_awake();
    let (memory, exempt, tables, last_tick) = (meter.memory, meter.exempt, meter.tables, ticker.ticks());
    *meter = Meter { memory, exempt, tables, last_tick, ..Meter::start(meter.limits, mode) };
    store.set_epoch_deadline(1);
}

fn on_new_tick(state: &mut impl Metered) -> wasmtime::Result<()> {
    let (meter, ticker) = state.meter();
    let now = ticker.ticks();
    if std::mem::replace(&mut meter.last_tick, now) == now {
        return Ok(());
    }
    ticker.keep_awake();
    meter.tick()
}

fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// The thread's processor time at `now`, or at most half a slice more. To read it takes a system call, which would
/// be much of a short evaluation.
fn estimated_cpu_time(now: Instant) -> Duration {
    thread_local!(static SAMPLE: Cell<Option<(Instant, Duration)>> = const { Cell::new(None) });
    match SAMPLE.get().map(|(taken, time)| (now - taken, time)) {
        Some((age, time)) if age < SLICE / 2 => time + age,
        _ => {
            let time = thread_cpu_time();
            SAMPLE.set(Some((now, time)));
            time
        }
    }
}

impl Meter {
    pub fn start(limits: Limits, mode: ExecutionMode) -> Self {
        let started = Instant::now();
        let cpu_at_start = estimated_cpu_time(started);
        Self {
            limits,
            mode,
            started,
            cpu_at_start,
            slept: Duration::ZERO,
            memory: 0,
            exempt: 0,
            tables: 0,
            last_tick: 0,
        }
    }

    /// Gives up the call's thread permit, and tells how long the call took.
    pub fn stop(&mut self) -> Duration {
        self.mode = ExecutionMode::Inline;
        self.elapsed()
    }

    /// All that the store's memories and tables have asked for, whether or not they got it.
    pub fn memory(&self) -> usize {
        self.memory
    }

    pub fn table_bytes(&self) -> usize {
        self.tables
    }

    pub fn memory_left(&self) -> usize {
        (self.limits.memory + self.exempt).saturating_sub(self.memory)
    }

    /// Makes room for memory that the host adds to a guest.
    pub fn exempt(&mut self, bytes: usize) {
        self.exempt += bytes;
    }

    pub fn elapsed(&self) -> Duration {
        match self.started.elapsed() {
            // Too short to be worth a system call.
            brief if brief < SLICE => brief,
            _ => thread_cpu_time().saturating_sub(self.cpu_at_start) + self.slept,
        }
    }

    pub fn add_sleep(&mut self, time: Duration) {
        self.slept += time;
    }

    /// How much longer the guest may run; an error if it must stop.
    pub fn time_left(&self) -> wasmtime::Result<Duration> {
        let left = |limit: Duration| limit.checked_sub(self.elapsed());
        match &self.mode {
            ExecutionMode::Inline => left(SLICE).ok_or_else(|| wasmtime::Error::new(Stop::NeedsThread)),
            ExecutionMode::Thread { abandoned, .. } if abandoned.load(Ordering::Relaxed) => {
                Err(Stop::error(FailureKind::Deadline, "its request was given up"))
            }
            ExecutionMode::Thread { .. } => left(self.limits.time).ok_or_else(|| {
                Stop::error(
                    FailureKind::Time,
                    format!("timeout: it ran past its time limit of {:?} (limits.time)", self.limits.time),
                )
            }),
        }
    }

    /// At each tick: an error if the guest must stop. One that runs long lets others' requests go first.
    fn tick(&self) -> wasmtime::Result<()> {
        let left = self.time_left()?;
        if let ExecutionMode::Thread { permit, .. } = &self.mode {
            let elapsed = self.limits.time.saturating_sub(left);
            if permit.as_ref().is_some_and(|permit| !permit.can_stay(elapsed)) {
                return Err(wasmtime::Error::new(Stop::NeedsThread));
            }
            if elapsed > LONG {
                std::thread::yield_now();
            }
        }
        Ok(())
    }

    /// An error unless the call may block its thread.
    pub fn may_wait(&self) -> wasmtime::Result<()> {
        match self.mode {
            ExecutionMode::Inline => Err(wasmtime::Error::new(Stop::NeedsThread)),
            ExecutionMode::Thread { .. } => self.time_left().map(drop),
        }
    }

    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(bytes);
        if self.memory <= self.limits.memory + self.exempt {
            return Ok(true);
        }
        // Refusing the growth would end in a trap that names no cause.
        let limit: Quantity = format!("{}Ki", self.limits.memory >> 10).parse()?;
        Err(Stop::error(FailureKind::Memory, format!("it needs more than its memory limit of {limit} (limits.memory)")))
    }
}

impl ResourceLimiter for Meter {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(desired.saturating_sub(current))
    }

    fn table_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        if desired > MAX_TABLE_ELEMENTS {
            return Ok(false);
        }
        let bytes = desired.saturating_sub(current) * size_of::<usize>();
        self.tables += bytes;
        self.grow(bytes)
    }
}
