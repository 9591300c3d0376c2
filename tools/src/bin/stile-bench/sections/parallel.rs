use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use stile_tests::hostile;
use stile_tests::objects::{create, pod, with_spec};

use super::Bench;
use crate::load::{Admission, Call, Figures, Load};
use crate::table::{Table, ratio, time};

const BURN: Duration = Duration::from_millis(200);
const TRIAL_ROUNDS: u64 = 50_000_000;

pub fn run(bench: &Bench) -> Result<()> {
    // A policy of the SDK has no clock, so find how much work takes that long here.
    let trial = measure(Duration::from_secs(1), 1, TRIAL_ROUNDS)?;
    let rounds = (TRIAL_ROUNDS as f64 * BURN.div_duration_f64(trial.server_cpu)) as u64;

    let method = format!("Each validator computes for about {}. One `/validate` at a time.", time(BURN));
    let table = Table::begin("Slow validators", &method, ["Validators", "p50", "Against one", "CPU per request"]);
    let mut alone = None;
    for validators in [1, 2] {
        let figures = measure(bench.load.duration, validators, rounds)?;
        let latency = figures.p50.as_secs_f64();
        let against_one = ratio(latency, *alone.get_or_insert(latency));
        table.row([validators.to_string(), time(figures.p50), against_one, time(figures.server_cpu)]);
    }
    Ok(())
}

fn measure(duration: Duration, validators: usize, rounds: u64) -> Result<Figures> {
    let burner = |index| {
        let policy = hostile::policy_for("web", &format!("burner-{index}"), "validate", json!({"burn": rounds}));
        with_spec(policy, json!({"limits": {"time": "5s"}}))
    };
    let server = hostile::server(&(0..validators).map(burner).collect::<Vec<_>>()).start();
    let (call, _) = Call::rehearse(&server, "/validate", &create(&pod("web")).to_string())?;
    Load { duration, connections: 1 }.measure(&server, vec![Admission(vec![call])])
}
