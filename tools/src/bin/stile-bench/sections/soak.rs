use std::time::Duration;

use anyhow::{Result, ensure};
use stile_tests::soak;

use crate::table::{Table, mebibytes};
use crate::usage;

/// Less than this is taken for the allocator's drift.
const MOST_GROWTH: f64 = 1.15;

pub fn run(duration: Duration, rate: u32) -> Result<()> {
    let mut resident = Vec::new();
    let outcome = soak::run(duration, rate, |survivor| resident.push(usage::resident(survivor)));
    let resident = resident.into_iter().collect::<Result<Vec<u64>>>()?;
    let quarters = [0, 1, 2, 3].map(|quarter| {
        let samples = &resident[quarter * resident.len() / 4..((quarter + 1) * resident.len()).div_ceil(4)];
        samples.iter().sum::<u64>() / samples.len() as u64
    });
    let method = format!(
        "{duration:?}, in {} rounds. Memory is the mean for each quarter, of the replica that is never killed.",
        resident.len()
    );
    let columns = ["Requests", "Wrongly allowed", "Failed closed", "Certificates", "Resident", "Last against second"];
    Table::begin("Soak", &method, columns).row([
        outcome.tally.sent.to_string(),
        outcome.tally.wrongly_allowed.to_string(),
        (outcome.tally.lost + outcome.tally.failures.len()).to_string(),
        outcome.certificates.to_string(),
        quarters.map(mebibytes).join(", "),
        format!("{:.3}", quarters[3] as f64 / quarters[1] as f64),
    ]);
    ensure!(
        outcome.is_sound(),
        "a request was wrongly allowed, or failed with no replica dying: {:?}",
        outcome.tally.failures.first()
    );
    ensure!((quarters[3] as f64) < quarters[1] as f64 * MOST_GROWTH, "memory grew");
    Ok(())
}
