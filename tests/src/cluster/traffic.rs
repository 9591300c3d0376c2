//! Keeps the API server asking the webhook, while something else is done to either.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::Value;

use super::{Api, Verdict};
use crate::wait_until;

const CLIENTS: usize = 3;
/// Requests a second. It leaves most of a small machine to what is under test.
const USUAL_RATE: u32 = 150;

/// Dry runs of a good and a bad object, from a few clients at once. It stops on drop.
pub struct Traffic {
    tally: Arc<Mutex<Tally>>,
    is_over: Arc<AtomicBool>,
    clients: Vec<JoinHandle<()>>,
}

#[derive(Debug, Default)]
pub struct Tally {
    pub sent: usize,
    /// How often the bad object got through.
    pub wrongly_allowed: usize,
    /// What came in place of a verdict, and each denial of the good object.
    pub failures: Vec<String>,
    /// Calls that a replica had in hand when it was killed. They are no failures.
    pub lost: usize,
    /// How many more may be lost.
    losable: usize,
}

impl Traffic {
    /// Waits until `bad` is denied, and returns once requests flow.
    #[track_caller]
    pub fn start(api: &Api, good: &Value, bad: &Value) -> Self {
        Self::at_rate(api, good, bad, USUAL_RATE)
    }

    /// With at most `rate` requests a second.
    #[track_caller]
    pub fn at_rate(api: &Api, good: &Value, bad: &Value, rate: u32) -> Self {
        let pause = Duration::from_secs(CLIENTS as u64) / rate;
        api.wait_until_denied(bad, &[]);
        let (tally, is_over) = (Arc::<Mutex<Tally>>::default(), Arc::new(AtomicBool::new(false)));
        let client = |_| {
            let (api, objects) = (api.clone(), [(true, good.clone()), (false, bad.clone())]);
            let (tally, is_over) = (Arc::clone(&tally), Arc::clone(&is_over));
            std::thread::spawn(move || {
                for (is_good, object) in objects.iter().cycle().take_while(|_| !is_over.load(Ordering::Relaxed)) {
                    let verdict = api.verdict(object);
                    lock(&tally).count(*is_good, verdict);
                    std::thread::sleep(pause);
                }
            })
        };
        let traffic = Self { clients: (0..CLIENTS).map(client).collect(), tally, is_over };
        traffic.let_some_pass();
        traffic
    }

    /// Returns once the clients have made a few more requests.
    pub fn let_some_pass(&self) {
        let enough = lock(&self.tally).sent + 10 * CLIENTS;
        wait_until("more requests", || lock(&self.tally).sent >= enough);
    }

    /// Runs `kill`, which may cost each client of each traffic the one call that it has under way.
    pub fn across_crash(all: &[Self], kill: impl FnOnce()) {
        all.iter().for_each(|traffic| lock(&traffic.tally).losable = CLIENTS);
        kill();
        for traffic in all {
            traffic.let_some_pass();
            lock(&traffic.tally).losable = 0;
        }
    }

    /// Lets some more requests pass, and stops.
    pub fn finish(mut self) -> Tally {
        self.let_some_pass();
        self.is_over.store(true, Ordering::Relaxed);
        // A request that hangs must be counted too.
        self.clients.drain(..).for_each(|client| client.join().expect("no panic in a client"));
        std::mem::take(&mut lock(&self.tally))
    }

    /// Stops, and asserts that every request got the right verdict.
    #[track_caller]
    pub fn assert_flawless(self) {
        let Tally { sent, wrongly_allowed, failures, .. } = self.finish();
        assert_eq!(wrongly_allowed, 0, "wrongly allowed, of {sent} requests");
        assert!(failures.is_empty(), "{} of {sent} requests failed, first with {}", failures.len(), failures[0]);
    }
}

impl Drop for Traffic {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}

impl Tally {
    fn count(&mut self, is_good: bool, verdict: Verdict) {
        self.sent += 1;
        match (is_good, verdict) {
            (true, Verdict::Allowed) | (false, Verdict::Denied(_)) => {}
            (false, Verdict::Allowed) => self.wrongly_allowed += 1,
            (_, Verdict::Unanswered(_)) if self.losable > 0 => {
                (self.lost, self.losable) = (self.lost + 1, self.losable - 1)
            }
            (_, other) => self.failures.push(format!("{other:?}")),
        }
    }
}

fn lock(tally: &Mutex<Tally>) -> MutexGuard<'_, Tally> {
    tally.lock().expect("no panic while counting")
}
