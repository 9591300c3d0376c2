use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, Replica, Traffic};
use stile_tests::objects::{bare, create, label_policy, labelled};
use stile_tests::wait_until;

use crate::table::{Table, ratio, time};

const ROUNDS: usize = 15;

pub fn run() -> Result<()> {
    let cluster = Cluster::start();
    let stile = Installation::new(&cluster, json!({}));
    cluster.put(&label_policy("steady", "owner", on("ConfigMap")));
    let replicas = [(); 2].map(|()| stile.start_replica());
    let bad = bare("ConfigMap", "default", "probe");
    let good = labelled(bad.clone(), json!({"owner": "sre"}));

    let method = format!(
        "From sending a policy to the API server until both replicas and the API server deny by it, {ROUNDS} times, \
         while other clients keep writing. The ratio is to the first row."
    );
    let columns = ["Change", "Median", "Ratio", "Longest", "Other requests", "Failed", "Wrongly allowed"];
    let table = Table::begin("Propagation", &method, columns);
    let unchanged = |_| timed(|| wait_for_denial(&cluster, &replicas, &bad, "owner"));
    let changed = |round| apply(&cluster, &replicas, "Secret", &format!("changed-{round}"), "changing");
    let added = |round| {
        let key = format!("added-{round}");
        let elapsed = apply(&cluster, &replicas, "LimitRange", &key, &key);
        cluster.delete(&label_policy(&key, &key, json!({})));
        wait_until("the webhooks to narrow", || !covers_limit_ranges(&cluster));
        elapsed
    };
    let changes: [(&str, &dyn Fn(usize) -> Duration); 3] =
        [("None: the denials alone", &unchanged), ("New settings", &changed), ("A new policy, on a new kind", &added)];
    let mut baseline = None;
    for (title, change) in changes {
        let traffic = Traffic::start(&cluster, &good, &bad);
        let mut times: Vec<Duration> = (0..ROUNDS).map(change).collect();
        let tally = traffic.finish();
        times.sort_unstable();
        let median = times[ROUNDS / 2].as_secs_f64();
        table.row([
            title.to_owned(),
            time(times[ROUNDS / 2]),
            ratio(median, *baseline.get_or_insert(median)),
            time(times[ROUNDS - 1]),
            tally.sent.to_string(),
            tally.failures.len().to_string(),
            tally.wrongly_allowed.to_string(),
        ]);
        ensure!(tally.failures.is_empty(), "a request failed: {}", tally.failures[0]);
    }
    Ok(())
}

fn on(kind: &str) -> Value {
    json!({"kinds": [kind], "namespaces": ["default"]})
}

/// How long it takes until the policy `name` demands the label `key` of each `kind`.
fn apply(cluster: &Cluster, replicas: &[Replica], kind: &str, key: &str, name: &str) -> Duration {
    timed(|| {
        cluster.put(&label_policy(name, key, on(kind)));
        wait_for_denial(cluster, replicas, &bare(kind, "default", "probe"), key);
    })
}

fn wait_for_denial(cluster: &Cluster, replicas: &[Replica], object: &Value, key: &str) {
    let review = create(object);
    wait_until("both replicas to deny", || replicas.iter().all(|each| each.validate(&review).message.contains(key)));
    cluster.wait_until_denied(object, &[key]);
}

fn covers_limit_ranges(cluster: &Cluster) -> bool {
    let [_, validating] = stile_tests::cluster::webhook_configurations();
    cluster.read(&validating).is_ok_and(|stored| stored["webhooks"].to_string().contains("limitranges"))
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}
