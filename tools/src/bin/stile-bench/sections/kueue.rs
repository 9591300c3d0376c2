use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, Replica};
use stile_tests::kueue::{self, API_VERSION, GPU, QUEUE, StandIn, WORKLOADS, builtin_module};
use stile_tests::objects::{builtin, definition};
use stile_tests::wait_until;

use crate::table::{Table, mebibytes, time};
use crate::usage;

const COUNT: usize = 1_000;
/// Longer than a pending check waits before it is asked again.
const IDLE: Duration = Duration::from_secs(35);

pub fn run() -> Result<()> {
    let cluster = Cluster::start();
    cluster.define(&definitions());
    cluster.create_all(&kueue::queues(QUEUE, &[]));
    let stile = Installation::new(&cluster, json!({}));
    let replica = stile.start_replica();
    stile.enact(&builtin("baseline", "pod-security", json!({"level": "baseline"})));

    let method = format!(
        "{COUNT} Workloads have their quota when their check appears. Time runs until the last is decided, and the API \
         server, with minimal CRDs, shares the cores. The budget has room for half. Idle is the next {} s, \
         in which each is asked once more, as its write has changed it.",
        IDLE.as_secs()
    );
    let columns =
        ["Check", "Ready", "Pending", "Writes", "Time", "Stile's CPU", "Idle writes", "Idle CPU", "Peak resident"];
    let table = Table::begin("Kueue", &method, columns);
    for (name, settings, ready) in
        [("pod-policies", json!({}), COUNT), ("budget", json!({"resource": GPU, "limit": COUNT / 2}), COUNT / 2)]
    {
        table.row(measure(&cluster, &replica, name, settings, ready)?);
    }
    Ok(())
}

fn measure(cluster: &Cluster, replica: &Replica, check: &str, settings: Value, ready: usize) -> Result<[String; 9]> {
    let mut workloads: Vec<Value> = (0..COUNT).map(|number| kueue::workload(&format!("{check}-{number}"))).collect();
    // It is decided last, and to poll one costs the API server little.
    workloads[0]["spec"]["priority"] = json!(-1);
    for_each(&workloads, |workload| StandIn(cluster).submit(workload, &[check]));
    cluster.put(&kueue::workload_check(check, json!({"checks": [builtin_module(check, settings)]})));
    // A replica may see the two in either order, and would tell each Workload that the parameters are missing.
    std::thread::sleep(Duration::from_secs(1));

    let last_entry = || cluster.read(&workloads[0]).map(|stored| kueue::entry(&stored, check).clone());
    let undecided = last_entry();
    let cpu = || usage::cpu_time(replica.process.id());
    let (start, cpu_at_start) = (Instant::now(), cpu()?);
    cluster.put(&kueue::admission_check(check));
    wait_until("every Workload to be decided", || last_entry() != undecided);
    let (elapsed, cpu_at_end) = (start.elapsed(), cpu()?);
    let writes = kueue::status_writes(cluster, check).len();
    std::thread::sleep(IDLE);
    let (idle_cpu, idle_writes) = (cpu()? - cpu_at_end, kueue::status_writes(cluster, check).len() - writes);

    let stored = cluster.list(WORKLOADS);
    let count = |state| stored.iter().filter(|workload| kueue::entry(workload, check)["state"] == state).count();
    ensure!(count("Ready") == ready, "{check} let {} Workloads start, and not {ready}", count("Ready"));
    for_each(&workloads, |workload| cluster.delete(workload));
    Ok([
        check.to_owned(),
        count("Ready").to_string(),
        count("Pending").to_string(),
        writes.to_string(),
        time(elapsed),
        time(cpu_at_end - cpu_at_start),
        idle_writes.to_string(),
        time(idle_cpu),
        mebibytes(usage::peak_resident(replica.process.id())?),
    ])
}

fn for_each(workloads: &[Value], act: impl Fn(&Value) + Sync) {
    std::thread::scope(|scope| {
        workloads.chunks(COUNT / 4).for_each(|share| _ = scope.spawn(|| share.iter().for_each(&act)))
    });
}

/// Kueue's kinds, with no more of a schema than server-side apply needs.
fn definitions() -> [Value; 5] {
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let with_field = |name: &str, schema: Value| {
        let mut object = open.clone();
        object["properties"] = json!({name: schema});
        object
    };
    let mut entry = with_field("name", json!({"type": "string"}));
    entry["required"] = json!(["name"]);
    let entries = json!({"type": "array", "items": entry, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["name"]});
    let schema = with_field("status", with_field("admissionChecks", entries));
    ["Workload", "LocalQueue", "ClusterQueue", "ResourceFlavor", "AdmissionCheck"].map(|kind| {
        let scope = if matches!(kind, "Workload" | "LocalQueue") { "Namespaced" } else { "Cluster" };
        let mut crd = definition(API_VERSION, kind, scope, schema.clone());
        crd["spec"]["versions"][0]["subresources"] = json!({"status": {}});
        crd
    })
}
