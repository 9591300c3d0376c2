use anyhow::Result;
use serde_json::Value;
use stile_tests::wait_for;

use super::Bench;
use crate::contender::{Contender, top_rates};
use crate::open_loop::percentile;
use crate::peers::{gatekeeper, kubewarden};
use crate::plot::{self, Pair};
use crate::rules::{self, Rule};
use crate::table::{Table, mebibytes, ratio, time};
use crate::usage;

type Report = Table<10>;

pub fn run(bench: &Bench) -> Result<()> {
    let peers = &bench.peers;
    if peers.kubewarden.is_none() && peers.gatekeeper.is_none() {
        println!("\nNo peer was given: see --kubewarden and --gatekeeper.");
        return Ok(());
    }
    let reviews = rules::reviews(&bench.reviews)?;
    let method = "20 rules. Each pair takes turns at its top rate, and then gets half the peer's, open loop.";
    let columns =
        ["Peer", "Stile runs", "Peer/s", "Stile/s", "Ratio", "Peer p99", "Stile p99", "Ratio", "Resident", "Ratio"];
    let table = Table::begin("Beside the peers", method, columns);
    let (rules, mut pairs) = (rules::all(), Vec::new());
    let own = |rules: &[Rule]| Contender::stile(&rules.iter().map(Rule::for_stile).collect::<Vec<_>>());
    if let Some((program, modules)) = peers.kubewarden.as_ref().zip(peers.kubewarden_modules.as_ref()) {
        // Its policy for registries is far slower than the others, so it is also measured without.
        let cheap = &rules[..rules.len() - rules::REGISTRIES.len()];
        let mut peer = kubewarden::start(program, modules, &[cheap])?;
        for (title, rules, as_group) in [
            ("Kubewarden", &rules[..], false),
            ("Kubewarden, 15 rules", cheap, false),
            ("Kubewarden, 15 as a group", cheap, true),
        ] {
            peer.paths = kubewarden::paths(rules, as_group);
            pairs.extend(compare(bench, &table, (rules, &reviews), (title, &peer), &[("its own rules", &own(rules))])?);
        }
    }
    if let (Some(program), Some(manifest), Some(library)) =
        (&peers.gatekeeper, &peers.gatekeeper_manifest, &peers.gatekeeper_library)
    {
        for (title, only_rego) in [("Gatekeeper", false), ("Gatekeeper, Rego alone", true)] {
            let resources = gatekeeper::resources(library, only_rego)?;
            let ((peer, _cluster), same) =
                (gatekeeper::start(program, manifest, &resources)?, Contender::stile(&resources));
            let ours = [("its own rules", &own(&rules)), ("the same files", &same)];
            pairs.extend(compare(bench, &table, (&rules, &reviews), (title, &peer), &ours)?);
        }
    }
    Ok(peers.plot.iter().try_for_each(|file| std::fs::write(file, plot::bars(&pairs)))?)
}

fn compare(
    bench: &Bench,
    table: &Report,
    (rules, reviews): (&[Rule], &[Value]),
    (title, peer): (&str, &Contender),
    ours: &[(&str, &Contender)],
) -> Result<Vec<Pair>> {
    let all: Vec<&Contender> = [peer].into_iter().chain(ours.iter().map(|(_, stile)| *stile)).collect();
    for contender in &all {
        let check = || reviews.iter().try_for_each(|review| contender.check_verdicts(rules, review));
        wait_for(&format!("the verdicts beside {title} to be right"), || check().map_err(|error| error.to_string()));
    }
    let tops = top_rates(&all, bench.load, reviews)?;
    let mut figures = Vec::new();
    for (contender, top) in all.iter().zip(&tops) {
        // Not the peak, which for a peer would be that of compiling its policies.
        let resident = usage::resident(contender.endpoint.process.id())?;
        let latencies = contender.open_loop(reviews)?.run(tops[0].per_second / 2.0, 3 * bench.load.duration)?;
        anyhow::ensure!(latencies.shed.is_empty(), "requests were shed at half the rate of {title}");
        figures.push((top.per_second, percentile(&latencies.answered, 99), resident));
    }
    let (its_rate, its_p99, its_resident) = figures[0];
    let mut pairs = Vec::new();
    for ((runs, _), &(rate, p99, resident)) in ours.iter().zip(&figures[1..]) {
        table.row([
            title.to_owned(),
            (*runs).to_owned(),
            format!("{its_rate:.1}"),
            format!("{rate:.0}"),
            ratio(rate, its_rate),
            time(its_p99),
            time(p99),
            ratio(p99.as_secs_f64(), its_p99.as_secs_f64()),
            format!("{} and {}", mebibytes(its_resident), mebibytes(resident)),
            ratio(resident as f64, its_resident as f64),
        ]);
        pairs.push(Pair { title: format!("{title}; Stile runs {runs}"), peer: its_rate, stile: rate });
    }
    Ok(pairs)
}
