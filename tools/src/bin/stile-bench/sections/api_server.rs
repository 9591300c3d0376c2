use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation};
use stile_tests::objects::merged;
use stile_tests::wait_until;

use super::Bench;
use crate::population::creation_rate;
use crate::rules::{self, Rule};
use crate::samples::TYPICAL;
use crate::table::{Table, ratio, time};

const ROUNDS: usize = 5;
const CLIENTS: [usize; 2] = [1, 4];

pub fn run(bench: &Bench) -> Result<()> {
    let (cluster, rules) = (Cluster::start(), rules::all());
    let installation = Installation::new(&cluster, json!({}));
    let _replica = installation.start_replica();
    let pod = rules::compliant(TYPICAL[1].pod());
    // The API server's own validation would refuse a privileged container that may not escalate.
    let breaches: Vec<Value> = rules.iter().skip(1).map(|rule| rule.broken_by(&pod)).collect();
    let rows: [(&str, Vec<Value>); 3] = [
        ("No policy", Vec::new()),
        ("Stile", rules.iter().map(Rule::for_stile).collect()),
        ("ValidatingAdmissionPolicy", rules.iter().flat_map(Rule::for_api_server).collect()),
    ];
    let (mut rates, names) = (rows.each_ref().map(|_| CLIENTS.map(|_| Vec::new())), AtomicUsize::new(0));
    for _ in 0..ROUNDS {
        for ((_, resources), rates) in rows.iter().zip(&mut rates) {
            resources.iter().for_each(|resource| _ = cluster.put(resource));
            let is_settled = |denies: bool| breaches.iter().all(|breach| cluster.dry_run(breach).is_err() == denies);
            wait_until("the policies to apply", || is_settled(!resources.is_empty()));
            create_pods(&cluster, &pod, &names, 1, bench.load.duration / 8)?;
            for (clients, rates) in CLIENTS.iter().zip(rates) {
                rates.push(create_pods(&cluster, &pod, &names, *clients, bench.load.duration / 2)?);
            }
            resources.iter().for_each(|resource| cluster.delete(resource));
            wait_until("the policies to go", || is_settled(false) && !is_hooked(&cluster));
        }
    }
    let method = format!(
        "20 rules. Pods are created one after the other by each client. Each figure is the median of {ROUNDS} rounds."
    );
    let columns = ["Admission", "Time per Pod, 1 client", "Ratio", "Pods/s, 4 clients", "Ratio"];
    let table = Table::begin("Through the API server", &method, columns);
    let medians = rates.map(|row| {
        row.map(|mut rates| {
            rates.sort_by(f64::total_cmp);
            rates[ROUNDS / 2]
        })
    });
    for ((title, _), [one, many]) in rows.iter().zip(medians) {
        let [first_one, first_many] = medians[0];
        table.row([
            (*title).to_owned(),
            time(Duration::from_secs_f64(1.0 / one)),
            ratio(first_one, one),
            format!("{many:.0}"),
            ratio(many, first_many),
        ]);
    }
    Ok(())
}

fn is_hooked(cluster: &Cluster) -> bool {
    let hooks_pods = |configuration| {
        cluster.read(configuration).is_ok_and(|stored| stored["webhooks"].to_string().contains("\"pods\""))
    };
    stile_tests::cluster::webhook_configurations().iter().any(hooks_pods)
}

/// Per second.
fn create_pods(cluster: &Cluster, pod: &Value, names: &AtomicUsize, clients: usize, duration: Duration) -> Result<f64> {
    let named = |number| merged(pod.clone(), json!({"metadata": {"name": format!("pod-{number}")}}));
    creation_rate(cluster, "/api/v1/namespaces/default/pods", names, (clients, duration), named)
}
