//! What a process has used, as Linux reports it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use stile_tests::Run;

/// User and system time, over all threads.
pub fn cpu_time(process: u32) -> Result<Duration> {
    let stat = read(process, "stat")?;
    let (_, after_name) = stat.rsplit_once(')').context("no name in a process's stat")?;
    let ticks = after_name.split_whitespace().skip(11).take(2).map(str::parse::<u64>).sum::<Result<u64, _>>()?;
    Ok(Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64))
}

/// The most memory that has been resident at once, in bytes.
pub fn peak_resident(process: u32) -> Result<u64> {
    memory(process, "VmHWM:")
}

/// The largest such figure among the children of a process, sampled until `work` is done.
pub fn peak_of_children(process: u32, work: impl FnOnce() + Send) -> u64 {
    let is_child = |id: &u32| read(*id, "status").is_ok_and(|status| status.contains(&format!("\nPPid:\t{process}\n")));
    std::thread::scope(|scope| {
        let (work, mut peak) = (scope.spawn(work), 0);
        while !work.is_finished() {
            let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
            let children = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(is_child);
            peak = children.filter_map(|child| peak_resident(child).ok()).fold(peak, u64::max);
            std::thread::sleep(Duration::from_millis(50));
        }
        peak
    })
}

pub fn resident(process: u32) -> Result<u64> {
    memory(process, "VmRSS:")
}

fn memory(process: u32, field: &str) -> Result<u64> {
    let status = read(process, "status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("no memory in a process's status")?;
    Ok(line.trim_end_matches("kB").trim().parse::<u64>()? << 10)
}

/// The time and the peak of resident memory of a command, which must end with `code`.
pub fn of_run(run: Run, output: PathBuf, code: i32) -> Result<(Duration, u64)> {
    let (start, mut process, mut peak) = (Instant::now(), run.start(output), 0);
    // The figure is gone once the process has ended.
    while let Ok(so_far) = peak_resident(process.id()) {
        peak = so_far;
        std::thread::sleep(Duration::from_millis(2));
    }
    let status = process.wait_for_exit();
    ensure!(status.code() == Some(code) && peak > 0, "a command ended with {status}");
    Ok((start.elapsed(), peak))
}

fn read(process: u32, file: &str) -> Result<String> {
    let path = format!("/proc/{process}/{file}");
    std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}; the benchmark needs Linux"))
}
