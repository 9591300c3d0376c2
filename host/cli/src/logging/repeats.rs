//! Keeps a server's log readable while something fails again and again.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

const PERIOD: Duration = Duration::from_secs(10);
/// In a period, of one warning or error.
const MAX_PROBLEMS: u64 = 10;
/// In a period, of what one policy prints.
const MAX_OUTPUTS: u64 = 100;
/// Past this many in a period, lines are told apart only by the place in the code that logs them.
const MAX_SUBJECTS: usize = 4096;

/// By the place in the code, and by the policy that a line is about or else by its message.
static COUNTS: Mutex<BTreeMap<(&str, String), Count>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Count {
    logged: u64,
    left_out: u64,
    /// The message of the last that was left out.
    example: String,
}

fn counts() -> MutexGuard<'static, BTreeMap<(&'static str, String), Count>> {
    COUNTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Limits warnings, errors and what policies print. An `audit` line is a result, and is never left out.
pub struct RateLimit(());

impl RateLimit {
    pub fn start() -> Option<Self> {
        let count_periods = || {
            loop {
                std::thread::sleep(PERIOD);
                end_period();
            }
        };
        std::thread::Builder::new().name("log-limit".into()).spawn(count_periods).ok().map(|_| Self(()))
    }
}

impl<S: Subscriber> Layer<S> for RateLimit {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let site = event.metadata();
        let limit = match *site.level() {
            _ if site.target() == module_path!() => return true,
            Level::ERROR | Level::WARN => MAX_PROBLEMS,
            _ if site.fields().field("output").is_some() => MAX_OUTPUTS,
            _ => return true,
        };
        let mut line = Line::default();
        event.record(&mut line);
        let (mut key, mut counts) = ((site.name(), line.policy.unwrap_or_else(|| line.message.clone())), counts());
        if counts.len() >= MAX_SUBJECTS && !counts.contains_key(&key) {
            key.1.clear();
        }
        let count = counts.entry(key).or_default();
        let has_room = count.logged < limit;
        if has_room {
            count.logged += 1;
        } else {
            count.left_out += 1;
            count.example = line.message;
        }
        has_room
    }
}

/// Says what was left out, and starts counting anew.
pub fn end_period() {
    let ended = std::mem::take(&mut *counts());
    for ((_, subject), Count { left_out, example, .. }) in ended.into_iter().filter(|(_, count)| count.left_out > 0) {
        let policy = Some(&*subject).filter(|subject| !subject.is_empty() && *subject != example);
        tracing::warn!(policy, "left out {left_out} more lines like this: {example}");
    }
}

#[derive(Default)]
struct Line {
    message: String,
    policy: Option<String>,
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        match field.name() {
            "message" => self.message = format!("{value:?}"),
            "policy" => self.policy = Some(format!("{value:?}")),
            _ => {}
        }
    }
}
