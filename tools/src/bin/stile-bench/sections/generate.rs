use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, Replica, Write};
use stile_tests::objects::{bare, builtin, merged, namespace, with_spec};
use stile_tests::wait_until;

use crate::table::{Table, mebibytes, time};
use crate::usage;

const COUNT: usize = 1_000;
const NEW_NAMESPACES: usize = 15;
const IDLE: Duration = Duration::from_secs(60);
/// Long enough for a second write to the same object to show.
const SETTLE: Duration = Duration::from_secs(5);

pub fn run() -> Result<()> {
    let cluster = Cluster::start();
    cluster.create_all(&Vec::from_iter((0..COUNT).map(|number| namespace(&team(number), json!({})))));
    // The controller manager is busy until each has its account.
    cluster.add_namespace(&team(COUNT - 1), json!({}));
    cluster.put(&secret("default", "first"));
    let secrets = json!([{"apiGroups": [""], "resources": ["secrets"]}]);
    let stile = Installation::new(&cluster, json!({"rbac": {"lookup": secrets, "write": secrets}}));
    let mut replica = stile.start_replica();

    let method = format!(
        "`builtin:generate` copies one Secret to {COUNT} Namespaces, and the API server shares the cores. Writes are \
         counted in its audit log, without the renewals of the Lease. Other objects are any that Stile wrote besides \
         the copies and the policy's status."
    );
    let columns =
        ["Step", "Time", "Stile's CPU", "Writes of copies", "Of the status", "Of other objects", "Peak resident"];
    let table = Table::begin("Generate", &method, columns);
    let sync = |object: &Value, token: &str| {
        cluster.put(object);
        wait_for_copies(&cluster, token);
    };
    table.row(measure("A new policy", &cluster, &replica, || sync(&policy(), "first"))?);
    table.row(measure("A rotated source", &cluster, &replica, || sync(&secret("default", "next"), "next"))?);
    table.row(measure("Idle", &cluster, &replica, || std::thread::sleep(IDLE))?);

    replica.stop();
    replica = stile.start_replica();
    table.row(measure("Idle, after a restart", &cluster, &replica, || std::thread::sleep(IDLE))?);

    let mut times = Vec::from_iter((COUNT..COUNT + NEW_NAMESPACES).map(|number| {
        let start = Instant::now();
        cluster.put(&namespace(&team(number), json!({})));
        wait_until("a new Namespace's copy", || cluster.read(&bare("Secret", &team(number), "pull")).is_ok());
        start.elapsed()
    }));
    times.sort_unstable();
    let (median, longest) = (time(times[NEW_NAMESPACES / 2]), time(times[NEW_NAMESPACES - 1]));
    println!(
        "\nOf {NEW_NAMESPACES} new Namespaces, the median had its copy after {median}, and the slowest after {longest}."
    );
    Ok(())
}

fn measure(step: &str, cluster: &Cluster, replica: &Replica, work: impl FnOnce()) -> Result<[String; 7]> {
    let cpu = || usage::cpu_time(replica.process.id());
    let (earlier, cpu_at_start, start) = (cluster.writes_by_stile().len(), cpu()?, Instant::now());
    work();
    let elapsed = start.elapsed();
    std::thread::sleep(SETTLE);

    let mut writes = cluster.writes_by_stile().split_off(earlier);
    writes.retain(|write| write.resource != "leases");
    ensure!(writes.iter().all(|write| write.verb != "delete"), "an object was deleted");
    let is_copy = |write: &&Write| write.resource == "secrets" && write.name == "pull";
    let (copies, statuses) =
        (writes.iter().filter(is_copy).count(), writes.iter().filter(|write| write.is_status).count());
    Ok([
        step.to_owned(),
        time(elapsed),
        time(cpu()? - cpu_at_start),
        copies.to_string(),
        statuses.to_string(),
        (writes.len() - copies - statuses).to_string(),
        mebibytes(usage::peak_resident(replica.process.id())?),
    ])
}

/// Reads one copy at a time, which costs the API server far less than listing them.
fn wait_for_copies(cluster: &Cluster, token: &str) {
    let has_it = |number| cluster.read(&secret(&team(number), token)).is_ok_and(|copy| copy["data"] == data(token));
    (0..COUNT).for_each(|number| wait_until("a copy", || has_it(number)));
}

fn policy() -> Value {
    let source = json!({"apiVersion": "v1", "kind": "Secret", "namespace": "default", "name": "pull"});
    let spec = json!({
        "match": {"kinds": ["Namespace"], "namespaces": ["team-*"]},
        "capabilities": {"lookup": ["core/Secret"], "write": ["core/Secret"]},
    });
    with_spec(builtin("pull-secret", "generate", json!({"copy": [source]})), spec)
}

fn team(number: usize) -> String {
    format!("team-{number:04}")
}

fn secret(namespace: &str, token: &str) -> Value {
    merged(bare("Secret", namespace, "pull"), json!({"data": data(token)}))
}

/// About the size of a pull Secret. Any multiple of four letters is valid base64.
fn data(token: &str) -> Value {
    json!({"token": token.repeat(100)})
}
