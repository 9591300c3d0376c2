//! Starts and stops etcd, kube-apiserver and kube-controller-manager.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Deref;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Api, free_port, program};
use crate::{Certificate, Process, Run, Workspace};

/// A control plane with RBAC, one account for each controller, and an audit log. It is killed on drop.
///
/// It can be used as its administrator's [`Api`].
pub struct Cluster {
    // Fields drop in this order: clients before their servers, and the files last.
    controller_manager: Process,
    api_server: Process,
    etcd: Process,
    pub(super) site: Site,
}

/// What outlives any one of the processes.
pub(super) struct Site {
    api: Api,
    etcd_url: String,
    etcd_peer_url: String,
    pub(super) workspace: Workspace,
}

impl Cluster {
    /// Returns once Pods can be made in `default`.
    pub fn start() -> Self {
        let site = Site::prepare();
        let etcd = site.start_etcd();
        let api_server = site.start_api_server();
        let mut controller_manager = site.start_controller_manager();
        controller_manager
            .wait_for("the controllers", |_| site.api.get("/api/v1/namespaces/default/serviceaccounts/default"));
        Self { controller_manager, api_server, etcd, site }
    }

    /// Kills the API server, as a crash would. What it stored is kept.
    pub fn stop_api_server(&mut self) {
        self.api_server.kill();
    }

    /// Starts the API server afresh at the same address, and returns once it is ready.
    pub fn restart_api_server(&mut self) {
        self.stop_api_server();
        self.api_server = self.site.start_api_server();
    }

    /// Takes a snapshot of etcd.
    #[track_caller]
    pub fn back_up(&self) {
        self.site.etcdctl(&["snapshot", "save", "backup.db"]);
    }

    /// Starts the control plane afresh from the snapshot, and returns once the API server is ready.
    #[track_caller]
    pub fn restore(&mut self) {
        [&mut self.controller_manager, &mut self.api_server, &mut self.etcd].into_iter().for_each(Process::kill);
        std::fs::remove_dir_all(self.site.workspace.path("etcd")).expect("etcd's folder");
        let peer_url = &self.site.etcd_peer_url;
        let peers =
            [format!("--initial-advertise-peer-urls={peer_url}"), format!("--initial-cluster=default={peer_url}")];
        self.site.etcdctl(&["snapshot", "restore", "backup.db", "--data-dir=etcd", &peers[0], &peers[1]]);
        self.etcd = self.site.start_etcd();
        self.api_server = self.site.start_api_server();
        self.controller_manager = self.site.start_controller_manager();
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.site.workspace.path("kubeconfig")
    }

    /// Every write so far, as audit events with metadata alone.
    pub fn audit_events(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(self.site.workspace.path("audit.log")).expect("the audit log");
        // The last line may be half written.
        log.lines().map_while(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Says why a controller has not done what a test waits for.
    pub fn controller_log(&self) -> String {
        self.controller_manager.log()
    }
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.site.api
    }
}

impl Site {
    fn prepare() -> Self {
        let certificate = Certificate::generate();
        let token: String = std::iter::repeat_with(fastrand::alphanumeric).take(32).collect();
        let site = Self {
            api: Api::new(SocketAddr::from((Ipv4Addr::LOCALHOST, free_port())), &certificate, &token),
            etcd_url: format!("http://127.0.0.1:{}", free_port()),
            etcd_peer_url: format!("http://127.0.0.1:{}", free_port()),
            workspace: Workspace::new(),
        };
        site.write_files(&certificate, &token);
        site
    }

    fn write_files(&self, certificate: &Certificate, token: &str) {
        let signer = Certificate::generate();
        let audit_policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "rules": [{
                "level": "Metadata",
                "verbs": ["create", "update", "patch", "delete"],
                "omitStages": ["RequestReceived"],
            }],
        });
        self.workspace.write("api.crt", &certificate.pem);
        self.workspace.write("api.key", &certificate.key_pem);
        self.workspace.write("signer.crt", signer.pem);
        self.workspace.write("signer.key", signer.key_pem);
        self.workspace.write("users.csv", format!("{token},admin,admin,system:masters\n"));
        self.workspace.write("kubeconfig", self.api.kubeconfig(self.api.address, token, "default"));
        self.workspace.write("audit-policy.json", audit_policy.to_string());
    }

    fn start_etcd(&self) -> Process {
        let peer_url = &self.etcd_peer_url;
        self.start(
            "etcd",
            &[
                "--data-dir=etcd",
                "--unsafe-no-fsync",
                &format!("--listen-client-urls={}", self.etcd_url),
                &format!("--advertise-client-urls={}", self.etcd_url),
                &format!("--listen-peer-urls={peer_url}"),
                &format!("--initial-advertise-peer-urls={peer_url}"),
                &format!("--initial-cluster=default={peer_url}"),
            ],
        )
    }

    #[track_caller]
    fn etcdctl(&self, args: &[&str]) {
        let etcdctl = Run::new(program("etcdctl")).current_dir(self.workspace.root());
        etcdctl.args(["--endpoints", &self.etcd_url]).args(args).run().expect_code(0);
    }

    fn start_api_server(&self) -> Process {
        let mut process = self.start(
            "kube-apiserver",
            &[
                &format!("--etcd-servers={}", self.etcd_url),
                &format!("--secure-port={}", self.api.address.port()),
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                // A Service is then reached by its endpoints, of which it has none, so no cluster IP is dialled.
                "--enable-aggregator-routing",
                "--service-cluster-ip-range=10.96.0.0/16",
                "--tls-cert-file=api.crt",
                "--tls-private-key-file=api.key",
                "--token-auth-file=users.csv",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://kubernetes.default.svc",
                "--service-account-key-file=signer.crt",
                "--service-account-signing-key-file=signer.key",
                "--allow-privileged",
                // With it and etcd 3.4, a watch that names no version fails.
                "--feature-gates=WatchList=false",
                "--feature-gates=MutatingAdmissionPolicy=true",
                "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
                // No kubelet would ever take the not-ready taint off a Node.
                "--disable-admission-plugins=TaintNodesByCondition",
                "--audit-policy-file=audit-policy.json",
                "--audit-log-path=audit.log",
            ],
        );
        process.wait_for("the API server", |_| self.api.text("/readyz"));
        process
    }

    fn start_controller_manager(&self) -> Process {
        self.start(
            "kube-controller-manager",
            &[
                "--kubeconfig=kubeconfig",
                "--secure-port=0",
                "--leader-elect=false",
                "--use-service-account-credentials",
                "--service-account-private-key-file=signer.key",
                "--root-ca-file=api.crt",
                "--flex-volume-plugin-dir=volume-plugins",
                // It would taint each Node for having no kubelet.
                "--controllers=*,-node-lifecycle-controller",
                "--kube-api-qps=200",
                "--kube-api-burst=400",
            ],
        )
    }

    fn start(&self, name: &str, args: &[&str]) -> Process {
        let log = self.workspace.path(&format!("{name}.log"));
        // An API server calls a webhook over HTTP/1.1, unless it is on loopback. This removes the exception.
        Process::start(program(name).current_dir(self.workspace.root()).args(args).env("DISABLE_HTTP2", "1"), log)
    }
}
