//! Fills a cluster with many objects, a hundred to a namespace.

use std::ops::Range;

use serde_json::{Value, json};
use stile_tests::cluster::Cluster;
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
