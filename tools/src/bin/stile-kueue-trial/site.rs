//! A control plane with Stile and Kueue. Kueue's webhooks are not registered, so Jobs come with its defaults.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation, Replica, free_port};
use stile_tests::kueue::{self, WORKLOADS, admission_check, gpu_pod, queues, script, workload_check};
use stile_tests::objects::{is_true, merged, workload};
use stile_tests::registry_mock::{Behaviour, MockRegistry};
use stile_tests::{Certificate, Process, Workspace, hostile, wait_for};

pub const KUEUE_NAMESPACE: &str = "kueue-system";

pub struct Site {
    // Fields drop in this order: the cluster last.
    _kueue: Process,
    _replica: Replica,
    pub stile: Installation,
    registry: MockRegistry,
    _files: Workspace,
    pub cluster: Cluster,
}

impl Site {
    pub fn start(kueue: &Path, crds: &Path) -> Self {
        let (cluster, files) = (Cluster::start(), Workspace::new());
        cluster.define_all_in(crds);
        cluster.add_namespace(KUEUE_NAMESPACE, json!({}));
        let stile = Installation::new(&cluster, json!({"kueue": {"provisioning": true}}));
        let (_replica, _kueue) = (stile.start_replica(), start_kueue(kueue, &cluster, &files));
        let registry = MockRegistry::start(hostile::MODULE, Behaviour::Healthy);
        Self { _kueue, _replica, stile, registry, _files: files, cluster }
    }

    pub fn add_check(&self, name: &str, module: Value) {
        self.cluster.put(&workload_check(name, json!({"checks": [module], "retry": {"limit": 2, "backoff": "2s"}})));
        self.cluster.put(&admission_check(name));
    }

    /// It holds each Workload until [`Self::tell`].
    pub fn add_scripted_check(&self, name: &str) {
        self.add_check(name, kueue::scripted_module(&self.registry.reference()));
    }

    /// Returns once Kueue admits through it.
    pub fn add_queue(&self, name: &str, checks: &[&str]) {
        let [_, cluster_queue, _] = queues(name, checks).map(|object| self.cluster.put(&object));
        self.cluster.wait_for_object("an active ClusterQueue", &cluster_queue, |stored| is_true(stored, "Active"));
    }

    /// The Workload of a Job, once there is one.
    pub fn workload_of(&self, job: &Value) -> Value {
        let prefix = format!("job-{}-", job["metadata"]["name"].as_str().expect("a name"));
        let is_its = |found: &Value| found["metadata"]["name"].as_str().is_some_and(|name| name.starts_with(&prefix));
        wait_for("a Job's Workload", || self.cluster.list(WORKLOADS).into_iter().find(is_its).ok_or_else(String::new))
    }

    pub fn submit(&self, job: &Value) -> Value {
        self.cluster.put(job);
        self.workload_of(job)
    }

    pub fn tell(&self, workload: &Value, check: &str, answers: Value) {
        self.cluster.patch(workload, script(check, answers)).expect("a Workload to annotate");
    }

    #[track_caller]
    pub fn wait_until_started(&self, job: &Value) -> Value {
        self.cluster.wait_for_object("a Job to start", job, |stored| stored["spec"]["suspend"] == false)
    }

    #[track_caller]
    pub fn assert_suspended(&self, job: &Value) {
        assert_eq!(self.cluster.read(job).expect("a Job")["spec"]["suspend"], true);
    }

    /// The one Pod of a Job.
    pub fn pod_of(&self, name: &str) -> Value {
        self.cluster.wait_for_pods("default", &format!("app={name}"), 1).remove(0)
    }
}

pub fn job(name: &str, queue: &str) -> Value {
    let queued = json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": queue}}, "spec": {"suspend": true}});
    merged(workload("Job", &gpu_pod(name)), queued)
}

fn start_kueue(program: &Path, cluster: &Cluster, files: &Workspace) -> Process {
    let certificate = Certificate::generate();
    files.write("etc/kueue/metrics/certs/tls.crt", &certificate.pem);
    files.write("etc/kueue/metrics/certs/tls.key", &certificate.key_pem);
    let configuration = json!({
        "apiVersion": "config.kueue.x-k8s.io/v1beta2",
        "kind": "Configuration",
        "namespace": KUEUE_NAMESPACE,
        "health": {"healthProbeBindAddress": format!("127.0.0.1:{}", free_port())},
        "metrics": {"bindAddress": "0"},
        "webhook": {"host": "127.0.0.1", "port": free_port(), "certDir": "/etc/kueue/metrics/certs"},
        "internalCertManagement": {"enable": false},
        "leaderElection": {"leaderElect": false},
        "integrations": {"frameworks": ["batch/job"]},
        "featureGates": {"VisibilityOnDemand": false},
    });
    files.write("kueue.json", configuration.to_string());
    // It reads a certificate from a fixed path, so it gets an /etc of its own.
    let mut command = Command::new("unshare");
    command
        .args(["--mount", "sh", "-c", r#"mount --no-mtab --bind etc /etc && exec "$0" --config=kueue.json"#])
        .arg(program);
    command.current_dir(files.root()).env("KUBECONFIG", cluster.kubeconfig());
    let mut process = Process::start(&mut command, files.path("kueue.log"));
    process.wait_for("Kueue to start", |process| process.log().find("Starting workers").ok_or_else(String::new));
    process
}
