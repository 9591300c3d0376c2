use anyhow::Result;
use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation};
use stile_tests::objects::{builtin, create, merged, with_spec};
use stile_tests::{Certificate, wait_until};

use super::Bench;
use crate::load::{Admission, Call, Load};
use crate::population::{PER_NAMESPACE, ingress, pod, populate};
use crate::table::{Table, mebibytes, ratio, time};

const OBJECT_COUNTS: [usize; 2] = [100, 10_000];

/// A policy, and a new object that it alone judges.
struct Case {
    title: &'static str,
    policy: Value,
    object: Value,
}

pub fn run(bench: &Bench) -> Result<()> {
    let cluster = Cluster::start();
    let lookup = json!([{"apiGroups": ["", "networking.k8s.io"], "resources": ["pods", "ingresses"]}]);
    let stile = Installation::new(&cluster, json!({"rbac": {"lookup": lookup}}));
    let cases = cases();
    cases.iter().for_each(|case| _ = cluster.put(&case.policy));
    // The first fills the cache, so that the compiler's memory is not counted.
    stile.start_replica().stop();
    let replica = stile.start_replica();
    let trust = Certificate::trusting(&stile.ca_bundles()[0]);

    let method = format!(
        "One `/validate` at a time. The watch cache holds that many Pods and as many Ingresses, {PER_NAMESPACE} to a \
         namespace. The ratio is to the same policy with {} objects.",
        OBJECT_COUNTS[0],
    );
    let table = Table::begin("Lookups", &method, ["Objects", "Policy", "p50", "Ratio", "p99", "Peak resident"]);
    let (mut present, mut baselines) = (0, cases.each_ref().map(|_| None));
    for count in OBJECT_COUNTS {
        populate(&cluster, present..count, &[pod, ingress]);
        present = count;
        let is_cached = |kind| replica.metric(&format!("stile_cached_objects{{kind=\"{kind}\"")) >= Some(count as f64);
        wait_until("the cache to fill", || is_cached("Pod") && is_cached("networking.k8s.io/Ingress"));
        for (case, baseline) in cases.iter().zip(&mut baselines) {
            let (call, _) = Call::rehearse(&replica, "/validate", &create(&case.object).to_string())?;
            let load = Load { connections: 1, ..bench.load };
            let figures = load.measure_trusting(&trust, &replica, vec![Admission(vec![call])])?;
            let latency = figures.p50.as_secs_f64();
            table.row([
                count.to_string(),
                case.title.to_owned(),
                time(figures.p50),
                ratio(latency, *baseline.get_or_insert(latency)),
                time(figures.p99),
                mebibytes(figures.peak_resident),
            ]);
        }
    }
    Ok(())
}

fn cases() -> [Case; 3] {
    let hard = json!({"pods": 100_000, "requests.cpu": 100_000});
    let group = json!({"hard": hard, "namespaceSelector": {"matchLabels": {"unit": "shop"}}});
    let new_host = merged(ingress(0), json!({"spec": {"rules": [{"host": "new.example.com"}]}}));
    let case = |title, name: &str, module, settings, lookup: &[&str], object| {
        // The label keeps the policy off the objects that fill the cache.
        let labels = json!({"case": name});
        let fields = json!({
            // To enforce is also to share each write, which has a table of its own.
            "mode": "warn",
            "capabilities": {"lookup": lookup},
            "limits": {"time": "5s", "memory": "256Mi"},
            "match": {"objectSelector": {"matchLabels": labels}},
        });
        let object = merged(object, json!({"metadata": {"name": "new", "labels": labels}}));
        Case { title, policy: with_spec(builtin(name, module, settings), fields), object }
    };
    [
        case(
            "`unique-ingress-host`",
            "hosts",
            "unique-ingress-host",
            json!({}),
            &["networking.k8s.io/Ingress"],
            new_host,
        ),
        case("`namespace-quota`, one namespace", "own", "namespace-quota", json!({"hard": hard}), &["Pod"], pod(0)),
        case("`namespace-quota`, all as a group", "group", "namespace-quota", group, &["Pod", "Namespace"], pod(0)),
    ]
}
