use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use stile_tests::cluster::{Api, Cluster, Installation, Replica};
use stile_tests::objects::{builtin, create, in_namespace, ingress, with_request, with_spec};
use stile_tests::wait_until;

use super::Bench;
use crate::population::creation_rate;
use crate::table::{Table, ratio, time};

const ROUNDS: usize = 5;
const CLIENTS: [usize; 2] = [1, 16];
const LOOKUP: &str = "networking.k8s.io/Ingress";

pub fn run(bench: &Bench) -> Result<()> {
    let cluster = Cluster::start();
    let lookup = json!([{"apiGroups": ["networking.k8s.io"], "resources": ["ingresses"]}]);
    let stile = Installation::new(&cluster, json!({"rbac": {"lookup": lookup}}));
    let replicas = [(); 2].map(|()| stile.start_replica());
    // Each row has a namespace, and a policy for that alone.
    let rows = [
        ("`unique-ingress-host`, `warn`", "unique-ingress-host", "warn"),
        ("`unique-ingress-host`, `enforce`", "unique-ingress-host", "enforce"),
        ("`namespace-quota`, `warn`", "namespace-quota", "warn"),
        ("`namespace-quota`, `enforce`", "namespace-quota", "enforce"),
    ];
    let names = AtomicUsize::new(0);
    let mut results = rows.map(|_| (CLIENTS.map(|_| Vec::new()), 0, 0));
    for round in 0..ROUNDS {
        for ((_, module, mode), (rates, patches, writes)) in rows.iter().zip(&mut results) {
            for (clients, rates) in CLIENTS.iter().zip(rates) {
                // A new one each time, since a quota reads all that is in it.
                let namespace = format!("{module}-{mode}-{round}-{clients}");
                cluster.add_namespace(&namespace, json!({}));
                let policy = policy(module, mode, &namespace);
                stile.enact(&policy);
                replicas.iter().for_each(|replica| wait_until_judged(replica, &namespace));
                let (before, first) = (ledger_patches(&cluster), names.load(Ordering::Relaxed));
                rates.push(create_ingresses(&cluster, &namespace, &names, *clients, bench.load.duration / 2)?);
                if *clients > 1 {
                    *patches += ledger_patches(&cluster) - before;
                    *writes += names.load(Ordering::Relaxed) - first;
                }
                cluster.delete(&policy);
            }
        }
    }
    let method = format!(
        "Ingresses that do not conflict are created through the API server, with two replicas. A policy in `warn` mode \
         makes the same lookups and shares no writes, so each ratio is to that row. Times and rates are the median of \
         {ROUNDS} rounds."
    );
    let columns = ["Policy", "Time per write, 1 client", "Ratio", "Writes/s, 16 clients", "Ratio", "Patches per write"];
    let table = Table::begin("Two writes at once", &method, columns);
    let medians = results.each_mut().map(|(rates, ..)| {
        rates.each_mut().map(|rates| {
            rates.sort_by(f64::total_cmp);
            rates[ROUNDS / 2]
        })
    });
    for (row, ((title, ..), (_, patches, writes))) in rows.iter().zip(&results).enumerate() {
        let ([one, many], [warned_one, warned_many]) = (medians[row], medians[row - row % 2]);
        table.row([
            (*title).to_owned(),
            time(Duration::from_secs_f64(1.0 / one)),
            ratio(warned_one, one),
            format!("{many:.0}"),
            ratio(many, warned_many),
            format!("{:.2}", *patches as f64 / *writes as f64),
        ]);
    }
    Ok(())
}

fn policy(module: &str, mode: &str, namespace: &str) -> Value {
    let hard = json!({"hard": {"count/ingresses.networking.k8s.io": 1_000_000}});
    let fields = json!({
        "mode": mode,
        "capabilities": {"lookup": [LOOKUP]},
        "limits": {"time": "5s"},
        "match": {"kinds": [LOOKUP], "namespaces": [namespace]},
    });
    with_spec(builtin(namespace, module, if module == "namespace-quota" { hard } else { json!({}) }), fields)
}

/// `namespace` is also the name of its policy.
fn wait_until_judged(replica: &Replica, namespace: &str) {
    let probe = create(&in_namespace(ingress("probe", "probe.example.com"), namespace));
    let probe = with_request(probe, json!({"dryRun": true}));
    wait_until("a replica to run the policy", || {
        replica.validate(&probe);
        replica.metric(&format!("stile_policy_evaluations_total{{policy=\"{namespace}\"")) > Some(0.0)
    });
}

fn ledger_patches(cluster: &Cluster) -> usize {
    cluster.audit_events().iter().filter(|event| event["objectRef"]["name"] == "stile-writes").count()
}

/// Per second.
fn create_ingresses(
    api: &Api,
    namespace: &str,
    names: &AtomicUsize,
    clients: usize,
    duration: Duration,
) -> Result<f64> {
    let path = format!("/apis/networking.k8s.io/v1/namespaces/{namespace}/ingresses");
    let site =
        |number| in_namespace(ingress(&format!("site-{number}"), &format!("site-{number}.example.com")), namespace);
    creation_rate(api, &path, names, (clients, duration), site)
}
