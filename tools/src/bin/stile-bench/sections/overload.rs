use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde_json::json;
use stile_tests::objects::merged;

use super::Bench;
use crate::contender::Contender;
use crate::open_loop::percentile;
use crate::table::{Table, mebibytes, time};
use crate::{rules, usage};

/// So many that one thread can send ten times what the server can judge.
const COPIES: usize = 20;

pub fn run(bench: &Bench) -> Result<()> {
    let copy = |number| {
        rules::all()
            .into_iter()
            .map(move |rule| merged(rule.for_stile(), json!({"metadata": {"name": format!("{}-{number}", rule.name)}})))
    };
    let stile = Contender::stile(&(0..COPIES).flat_map(copy).collect::<Vec<_>>());
    let reviews = rules::reviews(&bench.reviews)?;
    let capacity = stile.top_rate(bench.load, &reviews)?.per_second;
    // The clients' one thread could not make handshakes at such a rate. This is enough for a second's requests.
    let clients = stile.open_loop(&reviews)?.with_more_connections((10.0 * capacity).min(2500.0) as usize)?;
    let method = format!(
        "{} policies, of which the top rate is {capacity:.0} a second. The rows follow without a pause. Each probe makes a new connection.",
        20 * COPIES
    );
    let columns = ["Load", "Answered/s", "p99", "Shed/s", "p99 to a 429", "Slowest probe", "Peak resident"];
    let table = Table::begin("Overload", &method, columns);
    for (factor, duration) in
        [(0.5, bench.load.duration), (10.0, 3 * bench.load.duration), (0.5, Duration::from_secs(1))]
    {
        let is_over = AtomicBool::new(false);
        let (latencies, slowest) = std::thread::scope(|scope| {
            let prober = scope.spawn(|| probe(&stile, &is_over));
            let latencies = clients.run(factor * capacity, duration);
            is_over.store(true, Ordering::Relaxed);
            anyhow::Ok((latencies?, prober.join().map_err(|_| anyhow!("the prober failed"))??))
        })?;
        let rate = |times: &[Duration]| format!("{:.0}", times.len() as f64 / duration.as_secs_f64());
        table.row([
            format!("{factor} times, for {duration:?}"),
            rate(&latencies.answered),
            time(percentile(&latencies.answered, 99)),
            rate(&latencies.shed),
            if latencies.shed.is_empty() { String::new() } else { time(percentile(&latencies.shed, 99)) },
            time(slowest),
            mebibytes(usage::peak_resident(stile.endpoint.process.id())?),
        ]);
    }
    Ok(())
}

fn probe(stile: &Contender, is_over: &AtomicBool) -> Result<Duration> {
    let mut slowest = Duration::ZERO;
    while !is_over.load(Ordering::Relaxed) {
        let (client, start) = (stile.certificate.client(), Instant::now());
        client.get(stile.endpoint.url("/readyz")).send()?.error_for_status()?;
        slowest = slowest.max(start.elapsed());
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok(slowest)
}
