//! One cluster, and the moves that most steps make in it.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, Replica};
use stile_tests::kueue::{self, StandIn, admission_check, script, scripted_module, workload_check};
use stile_tests::objects::{merged, with_spec};
use stile_tests::registry_mock::{Behaviour, MockRegistry};
use stile_tests::{hostile, wait_for};

/// The check that answers as a Workload's script says.
pub const SCRIPTED: &str = "scripted";

pub struct Scene {
    // Fields drop in this order: the cluster last.
    pub replica: Replica,
    pub stile: Installation,
    pub registry: MockRegistry,
    pub cluster: Cluster,
}

impl Scene {
    /// With the chart's default rights, and no Kueue yet.
    pub fn start() -> Self {
        let cluster = Cluster::start();
        let stile = Installation::new(&cluster, json!({}));
        let registry = MockRegistry::start(hostile::MODULE, Behaviour::Healthy);
        Self { replica: stile.start_replica(), stile, registry, cluster }
    }

    pub fn kueue(&self) -> StandIn<'_> {
        StandIn(&self.cluster)
    }

    pub fn scripted_module(&self) -> Value {
        scripted_module(&self.registry.reference())
    }

    pub fn module_answering(&self, answer: Value) -> Value {
        merged(self.scripted_module(), json!({"settings": {"behaviour": {"answer": answer}}}))
    }

    /// Returns once it is active.
    #[track_caller]
    pub fn add_check(&self, name: &str, spec: Value) {
        self.cluster.put(&workload_check(name, spec));
        self.cluster.put(&admission_check(name));
        kueue::wait_for_active(&self.cluster, name, "Active", "");
    }

    /// A new Workload that has its quota, and to which [`SCRIPTED`] gives `answer`.
    #[track_caller]
    pub fn submit(&self, name: &str, answer: Value) -> Value {
        let workload = scripted(name, answer);
        self.kueue().submit(&workload, &[SCRIPTED]);
        workload
    }

    /// Changes what `check` answers.
    #[track_caller]
    pub fn tell(&self, workload: &Value, check: &str, answer: Value) {
        self.cluster.patch(workload, script(check, json!([answer]))).unwrap();
    }

    #[track_caller]
    pub fn expect(&self, workload: &Value, check: &str, state: &str, message: &str) -> Value {
        kueue::wait_for_state(&self.cluster, workload, check, state, message)
    }

    pub fn entry(&self, workload: &Value, check: &str) -> Value {
        kueue::entry(&self.cluster.read(workload).unwrap(), check).clone()
    }

    #[track_caller]
    pub fn expect_event(&self, workload: &Value, start: &str) {
        wait_for(&format!("the event {start:?}"), || {
            let events = kueue::events(&self.cluster, workload);
            if events.iter().any(|event| event.starts_with(start)) { Ok(()) } else { Err(events.join("\n")) }
        });
    }

    /// The HTTP status of each of Stile's writes, once it has dealt with every change to a Workload so far.
    #[track_caller]
    pub fn writes(&self, prefix: &str) -> Vec<u64> {
        self.settle();
        kueue::status_writes(&self.cluster, prefix)
    }

    /// Workloads are decided in turn, and one of the lowest priority comes last.
    #[track_caller]
    pub fn settle(&self) {
        let last = scripted(&format!("last-{}", fastrand::u32(..)), json!({"state": "ready"}));
        self.kueue().submit(&with_spec(last.clone(), json!({"priority": -1})), &[SCRIPTED]);
        self.expect(&last, SCRIPTED, "Ready", "");
        self.cluster.delete(&last);
    }

    /// The value of `stile_check_<series>`.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        self.replica.metric(&format!("stile_check_{series}")).unwrap_or_else(|| panic!("there is no {series}"))
    }
}

pub fn scripted(name: &str, answer: Value) -> Value {
    merged(kueue::workload(name), script(SCRIPTED, json!([answer])))
}

/// The answer ready, with one update to the pod set `main`.
pub fn ready_with(update: Value) -> Value {
    json!({"state": "ready", "podSetUpdates": [merged(json!({"name": "main"}), update)]})
}
