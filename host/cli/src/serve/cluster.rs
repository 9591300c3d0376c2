//! `stile serve --cluster`: joining the webhook server to a replica's view of the cluster.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::BoxFuture;
use stile_cluster::{Api, Issued, Options, Replica, WebhookUrl};
use stile_kueue::{Controller, State};
use stile_object::Request;
use stile_pipeline::{Decision, GrantKeys};
use stile_webhook::{Certificate, CertificateFiles, CurrentCertificate, Environment, Gauge, Vetting};
use tokio::sync::oneshot;

use super::vet;
use crate::load::Loader;
use crate::load::checks::InBackground;

const READ_FILES_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(next_help_heading = "In a cluster")]
pub struct ClusterArgs {
    /// Take policies from the cluster, and register with it (in-cluster config or KUBECONFIG)
    #[arg(long, conflicts_with = "context")]
    cluster: bool,

    /// Stile's own namespace [default: the Pod's, or the kubeconfig context's]
    #[arg(long, requires = "cluster", value_parser = label)]
    namespace: Option<String>,

    /// The Service in front of Stile; also names its Lease, Secret and reports
    #[arg(long, value_name = "NAME", requires = "cluster", default_value = "stile", value_parser = label)]
    service: String,

    /// Where the API server reaches Stile, in place of the Service
    #[arg(long, value_name = "URL", requires = "cluster")]
    webhook_url: Option<WebhookUrl>,

    /// The name of both webhook configurations; mutating webhooks run in the order of these
    #[arg(long, value_name = "NAME", requires = "cluster", default_value = "stile", value_parser = subdomain)]
    webhook_name: String,

    /// How long the API server waits for each call, from 1s to 30s
    #[arg(long, value_name = "DURATION", requires = "cluster", default_value = "10s", value_parser = timeout)]
    webhook_timeout: Duration,

    /// A ClusterRole whose deletion takes the webhook configurations with it
    #[arg(long, value_name = "CLUSTERROLE", requires = "cluster")]
    owner: Option<String>,

    /// How long a certificate that Stile makes lasts; it is renewed after two thirds
    #[arg(long, value_name = "DURATION", requires = "cluster", conflicts_with = "tls_cert", default_value = "90d", value_parser = lifetime)]
    certificate_lifetime: Duration,

    /// What the API server is to trust for --tls-cert, as PEM [default: that file]
    #[arg(long, value_name = "FILE", requires_all = ["cluster", "tls_cert"])]
    tls_ca: Option<PathBuf>,

    /// Scan the cluster this often, and write openreports.io Reports
    #[arg(long, value_name = "DURATION", requires = "cluster", value_parser = interval)]
    scan_interval: Option<Duration>,
}

fn label(text: &str) -> Result<String, &'static str> {
    let is_label = text.len() <= 63 && !text.contains('.') && stile_api::is_name(text);
    is_label.then(|| text.to_owned()).ok_or("expected up to 63 lower-case letters, digits and '-'")
}

fn subdomain(text: &str) -> Result<String, &'static str> {
    stile_api::is_name(text)
        .then(|| text.to_owned())
        .ok_or("expected up to 253 lower-case letters, digits, '-' and '.'")
}

fn whole_seconds(text: &str, least: u64, most: u64, range: &str) -> Result<Duration, String> {
    let is_in_range = |time: &Duration| time.subsec_nanos() == 0 && (least..=most).contains(&time.as_secs());
    humantime::parse_duration(text)
        .ok()
        .filter(is_in_range)
        .ok_or_else(|| format!("expected whole seconds, from {range}"))
}

const TEN_YEARS: u64 = 3653 * 24 * 3600;

fn timeout(text: &str) -> Result<Duration, String> {
    whole_seconds(text, 1, 30, "1s to 30s")
}

fn lifetime(text: &str) -> Result<Duration, String> {
    whole_seconds(text, 30, TEN_YEARS, "30s to 10y")
}

fn interval(text: &str) -> Result<Duration, String> {
    whole_seconds(text, 1, TEN_YEARS, "1s to 10y")
}

pub struct InCluster {
    pub replica: Arc<Replica>,
    kueue: Controller,
    loader: Arc<Loader>,
}

impl InCluster {
    /// None without `--cluster`.
    pub async fn join(
        args: ClusterArgs,
        files: Option<CertificateFiles>,
        grant_keys: Option<GrantKeys>,
        loader: &Arc<Loader>,
    ) -> Result<Option<Arc<Self>>> {
        if !args.cluster {
            return Ok(None);
        }
        let api = Api::connect().await?;
        let options = Options {
            namespace: args.namespace.unwrap_or_else(|| api.default_namespace().to_owned()),
            service: args.service,
            webhook_url: args.webhook_url,
            webhook_name: args.webhook_name,
            webhook_timeout: args.webhook_timeout,
            owner: args.owner,
            certificate_lifetime: files.is_none().then_some(args.certificate_lifetime),
            scan_interval: args.scan_interval,
            grant_keys,
        };
        tracing::info!("joining the cluster; nothing in Stile's own namespace, {}, is judged", options.namespace);
        let replica = Arc::new(Replica::new(api, options));
        if let Some(files) = files {
            let files = IssuedFiles { ca: args.tls_ca.unwrap_or_else(|| files.chain.clone()), files };
            replica.offer(files.read()?);
            tokio::spawn(files.follow(Arc::clone(&replica)));
        }
        let follower = Arc::clone(&replica);
        tokio::spawn(async move { follower.follow().await });
        let kueue = Controller::new(Arc::clone(&replica), Box::new(InBackground(Arc::clone(loader))));
        Ok(Some(Arc::new(Self { replica, kueue, loader: Arc::clone(loader) })))
    }

    /// Takes part in the Lease until `stop`.
    pub async fn lead(&self, stop: impl Future<Output = ()>) {
        self.replica.lead(|| self.kueue.run(), stop).await;
    }

    /// Waits for the first certificate. It is replaced from then on.
    pub async fn certificate(&self) -> Result<CurrentCertificate> {
        let (first, received) = oneshot::channel();
        let (replica, mut first, mut current) = (Arc::clone(&self.replica), Some(first), None::<CurrentCertificate>);
        let serve = move |issued: &Issued| {
            let certificate = Certificate::from_pem(&issued.chain, &issued.key);
            let Ok(certificate) =
                certificate.inspect_err(|error| tracing::error!("cannot serve the new certificate: {error}"))
            else {
                return false;
            };
            match (&current, first.take()) {
                (Some(current), _) => {
                    current.replace(certificate);
                    tracing::info!("serving the new certificate");
                }
                (None, first) => {
                    let made = current.insert(CurrentCertificate::new(certificate));
                    _ = first.map(|first| first.send(made.clone()));
                }
            }
            true
        };
        tokio::spawn(async move { replica.follow_certificate(serve).await });
        Ok(received.await?)
    }
}

struct IssuedFiles {
    files: CertificateFiles,
    ca: PathBuf,
}

impl IssuedFiles {
    fn read(&self) -> Result<Issued> {
        self.files.load()?;
        let read = |path: &PathBuf| std::fs::read(path).with_context(|| format!("cannot read {}", path.display()));
        let issued = Issued { ca: read(&self.ca)?, chain: read(&self.files.chain)?, key: read(&self.files.key)? };
        ensure!(!issued.authorities().is_empty(), "{} has no `BEGIN CERTIFICATE` block", self.ca.display());
        Ok(issued)
    }

    /// Offers what two reads in a row agree on, so that a new certificate is not taken with the old CA.
    async fn follow(self, replica: Arc<Replica>) {
        let (mut last, mut offered) = (Err(String::new()), None);
        loop {
            tokio::time::sleep(READ_FILES_EVERY).await;
            let now = tokio::task::block_in_place(|| self.read()).map_err(|error| format!("{error:#}"));
            match &now {
                Ok(issued) if now == last && offered.as_ref() != Some(issued) => {
                    replica.offer(offered.insert(issued.clone()).clone());
                }
                Err(problem) if now != last => tracing::warn!("keeping the old certificate: {problem}"),
                _ => {}
            }
            last = now;
        }
    }
}

impl Environment for InCluster {
    fn unready(&self) -> Option<&'static str> {
        self.replica.unready()
    }

    fn gauges(&self) -> Vec<Gauge> {
        let health = self.replica.health();
        let gauge = |name, help, value: i64| Gauge { name, help, labels: Vec::new(), value };
        let mut gauges = vec![gauge("leader", "Whether this replica holds the Lease", health.is_leader.into())];
        if health.is_leader {
            let help = "Whether the webhook configurations cover the policies";
            gauges.push(gauge("webhooks_in_sync", help, health.webhooks_in_sync.into()));
            let help = "When the last background scan ended";
            gauges.extend(health.last_scan.map(|time| gauge("scan_completed_timestamp_seconds", help, time)));
            for (check, counts) in self.kueue.counts() {
                let of_check = |gauge: Gauge| Gauge { labels: vec![("check", check.clone())], ..gauge };
                gauges.push(of_check(gauge(
                    "check_active",
                    "Whether an AdmissionCheck is active",
                    counts.is_active.into(),
                )));
                gauges.push(of_check(gauge(
                    "check_errors_total",
                    "Times that a check's modules gave no usable answer",
                    counts.errors as i64,
                )));
                for state in State::ALL {
                    let count = counts.transitions.get(&state).copied().unwrap_or_default();
                    let mut counter = of_check(gauge(
                        "check_transitions_total",
                        "Workloads that a check has put into a state",
                        count as i64,
                    ));
                    counter.labels.push(("state", state.as_str().into()));
                    gauges.push(counter);
                }
            }
        }
        for (kind, count) in health.failing {
            let failing = gauge("resources_failing", "Resources that are invalid or do not load", count as i64);
            gauges.push(Gauge { labels: vec![("kind", kind.into())], ..failing });
        }
        for (kind, is_healthy, count) in health.watches {
            let of_kind = |gauge: Gauge| Gauge { labels: vec![("kind", kind.clone())], ..gauge };
            gauges.push(of_kind(gauge("watch_healthy", "Whether the watch on a kind works", is_healthy.into())));
            gauges.push(of_kind(gauge("cached_objects", "Objects held in memory", count as i64)));
        }
        gauges
    }

    fn note(&self, decision: &Decision) {
        self.replica.note_use(decision);
    }

    fn vet<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Vetting> {
        Box::pin(vet::resource(&self.replica, &self.loader, request))
    }
}
