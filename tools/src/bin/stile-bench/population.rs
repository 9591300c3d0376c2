//! Fills a cluster with many objects, a hundred to a namespace.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use stile_tests::cluster::{Api, Cluster};
use stile_tests::objects::{self, merged};

use crate::samples::TYPICAL;

pub const PER_NAMESPACE: usize = 100;

/// Creates, for each of these numbers, what `makers` make of it.
pub fn populate(cluster: &Cluster, numbers: Range<usize>, makers: &[fn(usize) -> Value]) {
    eprintln!("Filling a control plane up to {} objects of each kind.", numbers.end);
    for number in numbers.clone().filter(|number| number % PER_NAMESPACE == 0) {
        cluster.add_namespace(&namespace(number), json!({"unit": "shop"}));
    }
    for make in makers {
        cluster.create_all(&numbers.clone().map(make).collect::<Vec<_>>());
    }
}

/// How many objects a second the clients create at `path`, each one after the other. `numbers` counts them.
pub fn creation_rate(
    api: &Api,
    path: &str,
    numbers: &AtomicUsize,
    (clients, duration): (usize, Duration),
    make: impl Fn(usize) -> Value + Sync,
) -> Result<f64> {
    let (start, first) = (Instant::now(), numbers.load(Ordering::Relaxed));
    let client = || -> Result<()> {
        while start.elapsed() < duration {
            api.create(path, &make(numbers.fetch_add(1, Ordering::Relaxed))).map_err(anyhow::Error::msg)?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..clients).map(|_| scope.spawn(client)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| anyhow!("a client failed"))?)
    })?;
    Ok((numbers.load(Ordering::Relaxed) - first) as f64 / start.elapsed().as_secs_f64())
}

/// The typical Pods in turn.
pub fn pod(number: usize) -> Value {
    placed(TYPICAL[number % TYPICAL.len()].pod(), number)
}

pub fn ingress(number: usize) -> Value {
    placed(objects::ingress("", &format!("site-{number}.example.com")), number)
}

fn placed(object: Value, number: usize) -> Value {
    merged(object, json!({"metadata": {"name": format!("item-{number}"), "namespace": namespace(number)}}))
}

fn namespace(number: usize) -> String {
    format!("shop-{}", number / PER_NAMESPACE)
}
