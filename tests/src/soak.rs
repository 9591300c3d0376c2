//! Keeps requests coming through a real API server, while everything that Stile depends on changes or fails.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::cluster::{Cluster, Installation, OWN_NAMESPACE, Tally, Traffic};
use crate::objects::{bare, label_policy, labelled, pod, with_spec};
use crate::registry_mock::{Behaviour, MockRegistry};
use crate::{hostile, wait_until};

pub struct Outcome {
    pub tally: Tally,
    /// How many certificates the surviving replica has served.
    pub certificates: usize,
}

impl Outcome {
    /// Whether nothing was wrongly allowed, and nothing failed but the calls that a killed replica had in hand.
    pub fn is_sound(&self) -> bool {
        self.tally.wrongly_allowed == 0 && self.tally.failures.is_empty()
    }
}

/// Makes whole rounds, at least one, with at most `rate` requests a second. After each, `sample` gets the process id
/// of the replica that is never killed.
pub fn run(duration: Duration, rate: u32, mut sample: impl FnMut(u32)) -> Outcome {
    let (cluster, registry) = (Cluster::start(), MockRegistry::start(hostile::MODULE, Behaviour::Healthy));
    let stile = Installation::new(&cluster, json!({"tls": {"lifetime": "2m"}}));
    // First, so that the first to be killed is the leader.
    let mut victim = stile.start_replica();
    let survivor = stile.start_replica();
    let labels = |round: usize| label_policy(&format!("labels-{round}"), "owner", json!({"kinds": ["Pod"]}));
    // It denies Pods that are called `banned`.
    let pulled = |round: usize| -> Value {
        let spec = json!({"module": registry.reference(), "order": round, "match": {"kinds": ["Pod"]}});
        with_spec(hostile::policy_for("banned", "pulled", "validate", "countCalls"), spec)
    };
    stile.enact(&labels(0));
    stile.enact(&pulled(0));
    let [good, banned] = ["good", "banned"].map(|name| labelled(pod(name), json!({"owner": "sre"})));
    let traffic = [pod("unowned"), banned].map(|bad| Traffic::at_rate(&cluster, &good, &bad, rate.div_ceil(2)));
    let let_some_pass = || traffic.iter().for_each(Traffic::let_some_pass);
    let expiry = || survivor.metric("stile_certificate_expiry_timestamp_seconds").map(f64::to_bits);

    let (start, mut expiries) = (Instant::now(), HashSet::from([expiry()]));
    for round in (1..).take_while(|round| *round == 1 || start.elapsed() < duration) {
        // A rename, as a tool that prunes makes it, and then a change.
        cluster.put(&labels(round));
        cluster.delete(&labels(round - 1));
        stile.enact(&with_spec(labels(round), json!({"order": round})));
        cluster.put(&with_spec(pulled(round), json!({"module": registry.reference().replace(":v1", ":missing")})));
        let_some_pass();

        // A new replica has an empty cache, and finds the registry down.
        registry.behave(Behaviour::Fails(503));
        cluster.put(&pulled(round));
        Traffic::across_crash(&traffic, || drop(victim));
        victim = stile.launch_replica();
        let_some_pass();
        registry.behave(Behaviour::Healthy);
        victim.wait_until_in_service();
        stile.enact(&pulled(round));

        let before = expiry();
        cluster.delete(&bare("Secret", OWN_NAMESPACE, "stile-tls"));
        wait_until("a new certificate", || expiry() != before);
        expiries.insert(expiry());
        let_some_pass();
        cluster.wait_until_allowed(&good);
        sample(survivor.process.id());
    }
    let [mut tally, other] = traffic.map(Traffic::finish);
    tally.sent += other.sent;
    tally.wrongly_allowed += other.wrongly_allowed;
    tally.lost += other.lost;
    tally.failures.extend(other.failures);
    Outcome { tally, certificates: expiries.len() }
}
