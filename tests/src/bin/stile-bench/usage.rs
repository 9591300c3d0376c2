//! What a process has used, as Linux reports it.

use std::time::Duration;

use anyhow::{Context, Result};

/// User and system time, over all threads.
pub fn cpu_time(process: u32) -> Result<Duration> {
    let stat = read(process, "stat")?;
    let (_, after_name) = stat.rsplit_once(')').context("no name in a process's stat")?;
    let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<u64>).sum::<Result<u64, _>>()?;
    Ok(Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64))
}

/// The most memory that has been resident at once, in bytes.
pub fn peak_resident(process: u32) -> Result<u64> {
    let status = read(process, "status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM in a process's status")?;
    Ok(line.trim_end_matches("kB").trim().parse::<u64>()? << 10)
}

fn read(process: u32, file: &str) -> Result<String> {
    let path = format!("/proc/{process}/{file}");
    std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}; the benchmark needs Linux"))
}
