use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use stile_tests::objects::builtin;

use super::Bench;
use crate::contender::Contender;
use crate::open_loop::percentile;
use crate::rules::{self, Rule};
use crate::table::{Table, ratio, time};

const PER_SECOND: f64 = 200.0;
const ENDLESS: &str =
    "!has(object.metadata.labels.spin) || cel.bind(l, lists.range(999), l.all(a, l.all(b, l.all(c, l.all(d, true)))))";

pub fn run(bench: &Bench) -> Result<()> {
    let method = format!(
        "20 rules and one more, which sees every Pod and loops on some until its time is up. The others come at {PER_SECOND} a second."
    );
    let columns = ["On the others it runs", "Clients that make it loop", "Others' p50", "Others' p99", "Ratio"];
    let table = Table::begin("A policy that loops", &method, columns);
    measure(bench, &table, "inline", "true")?;
    measure(bench, &table, "on a thread", "lists.range(100).all(a, lists.range(50).all(b, a + b >= 0))")
}

fn measure(bench: &Bench, table: &Table<5>, title: &str, usual_work: &str) -> Result<()> {
    let validations = [ENDLESS, usual_work].map(|expression| json!({"expression": expression}));
    let endless = builtin("endless", "cel", json!({"validations": validations}));
    let stile = Contender::stile(&rules::all().iter().map(Rule::for_stile).chain([endless]).collect::<Vec<_>>());
    let reviews = rules::reviews(&bench.reviews)?;
    let (others, mut spinning) = (stile.open_loop(&reviews)?, reviews[0].clone());
    spinning["request"]["object"]["metadata"]["labels"]["spin"] = json!("yes");
    let mut usual = None;
    for count in [0, 1, 8] {
        let is_over = AtomicBool::new(false);
        let spin = || {
            while !is_over.load(Ordering::Relaxed) {
                ensure!(!stile.allows(&spinning)?, "a Pod on which the policy loops is allowed");
            }
            Ok(())
        };
        let latencies = std::thread::scope(|scope| {
            let clients: Vec<_> = (0..count).map(|_| scope.spawn(spin)).collect();
            let latencies = others.run(PER_SECOND, 2 * bench.load.duration);
            is_over.store(true, Ordering::Relaxed);
            clients
                .into_iter()
                .try_for_each(|client| client.join().map_err(|_| anyhow!("a client failed"))?)
                .and(latencies)
        })?;
        ensure!(latencies.shed.is_empty(), "others were shed");
        let [p50, p99] = [50, 99].map(|percent| percentile(&latencies.answered, percent));
        table.row([
            title.to_owned(),
            count.to_string(),
            time(p50),
            time(p99),
            ratio(p99.as_secs_f64(), *usual.get_or_insert(p99.as_secs_f64())),
        ]);
    }
    Ok(())
}
