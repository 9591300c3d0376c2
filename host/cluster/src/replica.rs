//! One of the processes that serve a cluster.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::{Duration, Instant};

use futures::future::OptionFuture;
use stile_api::ResourceKind;
use stile_pipeline::{Decision, GrantKeys, Pipeline};
use tokio::sync::watch;

use crate::api::Api;
use crate::certificate::{self, Issued};
use crate::discovery::ApiResource;
use crate::grant_keys::KeySecret;
use crate::lease::Lease;
use crate::listing::Selection;
use crate::usage::Usage;
use crate::watch::Watch;
use crate::webhooks::{self, Configurations, WebhookUrl};
use crate::{ClusterContext, Condition, Outcome, StoredResources, reports, status};

/// How long a new CA is in the webhook configurations before every API server is taken to have seen it.
const SETTLE: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Options {
    pub namespace: String,
    /// Also names the Lease, the Secret and the reports.
    pub service: String,
    pub webhook_url: Option<WebhookUrl>,
    pub webhook_name: String,
    pub webhook_timeout: Duration,
    /// The ClusterRole with which the webhook configurations go.
    pub owner: Option<String>,
    /// None if certificates come through [`Replica::offer`].
    pub certificate_lifetime: Option<Duration>,
    pub scan_interval: Option<Duration>,
    /// None if they are in a Secret.
    pub grant_keys: Option<GrantKeys>,
}

/// What a replica serves, and what became of the resources that it was made from.
pub struct Serving {
    pub pipeline: Arc<Pipeline>,
    pub outcomes: Vec<Outcome>,
}

pub struct Replica {
    pub context: Arc<ClusterContext>,
    pub resources: StoredResources,
    pub grant_keys: GrantKeys,
    pub(crate) options: Options,
    pub(crate) configurations: Configurations,
    pub(crate) serving: watch::Sender<Option<Arc<Serving>>>,
    pub(crate) webhooks_in_sync: AtomicBool,
    /// In seconds since the epoch; 0 before the first.
    pub(crate) last_scan: AtomicI64,
    secret: Option<Watch>,
    key_secret: Option<KeySecret>,
    usage: Usage,
    offered: watch::Sender<Option<Issued>>,
    pub(crate) started: Instant,
    is_trusted: AtomicBool,
    has_been_ready: AtomicBool,
    lease: Lease,
}

/// For metrics.
pub struct Health {
    pub is_leader: bool,
    pub webhooks_in_sync: bool,
    pub last_scan: Option<i64>,
    /// For each kind, how many resources are invalid or do not load.
    pub failing: Vec<(&'static str, usize)>,
    /// Each watched kind, whether its watch works, and how many objects it holds.
    pub watches: Vec<(String, bool, usize)>,
}

impl Replica {
    /// Starts watching.
    pub fn new(api: Api, options: Options) -> Self {
        let context = ClusterContext::new(api.clone());
        let Options { namespace, service, .. } = &options;
        let secret = |suffix: &str| {
            let named = Selection::named(ApiResource::known("v1", "Secret"), namespace, &format!("{service}-{suffix}"));
            Watch::start(&api, named, Some(&context.changes))
        };
        Self {
            resources: StoredResources::watch(&api),
            configurations: Configurations::watch(&api, &options.webhook_name, &context.changes),
            secret: options.certificate_lifetime.map(|_| secret("tls")),
            key_secret: options.grant_keys.is_none().then(|| KeySecret::new(secret("grants"))),
            grant_keys: options.grant_keys.clone().unwrap_or_default(),
            usage: Usage::default(),
            lease: Lease::new(&api, namespace, service),
            serving: watch::Sender::default(),
            offered: watch::Sender::default(),
            webhooks_in_sync: AtomicBool::new(false),
            last_scan: AtomicI64::new(0),
            started: Instant::now(),
            is_trusted: AtomicBool::new(false),
            has_been_ready: AtomicBool::new(false),
            context,
            options,
        }
    }

    /// Namespaces that Stile's own recovery depends on: its own, and that of the nodes' heartbeats.
    pub fn vital_namespaces(&self) -> [&str; 2] {
        [&self.options.namespace, "kube-node-lease"]
    }

    /// Waits until policies can be read and loaded.
    pub async fn synced(&self) {
        if self.resources.first_try().await.is_err_and(|error| error.is_not_found()) {
            tracing::error!("waiting for Stile's CRDs; install them with `stile crds | kubectl apply -f -`");
        }
        self.resources.listed().await;
        self.context.namespaces().listed().await;
        if let Some(secret) = &self.key_secret {
            secret.watch.listed().await;
            secret.load_into(&self.grant_keys);
        }
        let mut changes = self.context.changes.subscribe();
        _ = changes.wait_for(|()| self.context.discovery().all().next().is_some()).await;
    }

    pub fn publish(&self, serving: Serving) {
        self.serving.send_replace(Some(Arc::new(serving)));
        self.context.changes.send_replace(());
    }

    pub fn api(&self) -> &Api {
        &self.context.api
    }

    /// What was last published.
    pub fn pipeline(&self) -> Option<Arc<Pipeline>> {
        self.serving.borrow().as_ref().map(|serving| Arc::clone(&serving.pipeline))
    }

    /// Takes a certificate from elsewhere, such as files.
    pub fn offer(&self, issued: Issued) {
        self.offered.send_replace(Some(issued));
        self.context.changes.send_replace(());
    }

    /// The newest certificate, which need not be the one that is served.
    pub(crate) fn issued(&self) -> Option<Issued> {
        match &self.secret {
            Some(secret) => Issued::in_secret(secret.only()?.root()),
            None => self.offered.borrow().clone(),
        }
    }

    /// Hands `serve` the first certificate at once, and each later one when the API server trusts it.
    /// `serve` says whether it could use it.
    pub async fn follow_certificate(&self, mut serve: impl FnMut(&Issued) -> bool) {
        let (mut served, mut tried, mut trusted_since) = (None::<Issued>, None, None);
        let mut changes = self.context.changes.subscribe();
        loop {
            let newest = self.issued().filter(|issued| tried.as_ref() != Some(issued));
            trusted_since = newest.as_ref().filter(|issued| self.configurations.trust(issued)).map(|issued| {
                let same = trusted_since.take().filter(|(known, _)| known == issued);
                same.unwrap_or_else(|| (issued.clone(), Instant::now()))
            });
            let has_settled = trusted_since.as_ref().is_some_and(|(_, since)| since.elapsed() >= SETTLE);
            if let Some(issued) = newest.filter(|_| has_settled || !self.is_trusted()) {
                if serve(&issued) {
                    served = Some(issued.clone());
                }
                tried = Some(issued);
            }
            if !self.is_trusted() && served.as_ref().is_some_and(|issued| self.configurations.trust(issued)) {
                self.is_trusted.store(true, Ordering::Relaxed);
            }
            tokio::time::sleep(LOOK_EVERY).await;
            if trusted_since.is_none() {
                _ = changes.changed().await;
            }
        }
    }

    /// Why a replica that has just started should get no reviews yet.
    pub fn unready(&self) -> Option<&'static str> {
        if self.has_been_ready.load(Ordering::Relaxed) {
            return None;
        }
        if !self.is_trusted() {
            return Some("waiting for the webhook configurations to trust this replica");
        }
        let Some(serving) = self.serving.borrow().clone() else { return Some("loading policies") };
        // During a registry's outage, a rollout must not replace the replicas that have the module.
        if !self.lease.is_held() && serving.outcomes.iter().any(|outcome| lacks_proven(outcome, &serving.pipeline)) {
            return Some("a policy that has worked before does not load on this replica");
        }
        let is_settled = !serving.pipeline.policies().iter().any(|bound| bound.is_loading() && bound.team.is_none());
        self.has_been_ready.store(is_settled, Ordering::Relaxed);
        None
    }

    /// Whether the webhook configurations have come to trust this replica.
    fn is_trusted(&self) -> bool {
        self.is_trusted.load(Ordering::Relaxed)
    }

    /// Follows the cluster's kinds, and the grant keys, for ever.
    pub async fn follow(&self) {
        let mut changes = self.context.changes.subscribe();
        let keys = async {
            while let (Some(secret), Ok(())) = (&self.key_secret, changes.changed().await) {
                if secret.load_into(&self.grant_keys) {
                    self.context.changes.send_replace(());
                }
            }
        };
        tokio::join!(self.context.follow_kinds(), keys);
    }

    /// Takes note of the Exemptions that a request used.
    pub fn note_use(&self, decision: &Decision) {
        self.usage.note(&self.context.api, decision);
    }

    /// Contends for the Lease until `stop`, and while it holds it writes, and runs `also`.
    pub async fn lead<F: Future<Output = ()>>(&self, also: impl Fn() -> F, stop: impl Future<Output = ()>) {
        // A leader with other settings, as in an upgrade to cert-manager, would never register this replica.
        let is_left_out =
            || !self.is_trusted() && self.pipeline().is_some() && self.configurations.0.iter().all(Watch::is_healthy);
        tokio::select! {
            () = self.lease.lead(is_left_out, || async { _ = tokio::join!(self.write(), also()) }) => {}
            () = stop => self.lease.release().await,
        }
    }

    async fn write(&self) {
        let (registered, for_status) = watch::channel(None);
        let certificates = async {
            if let Some((secret, lifetime)) = self.secret.as_ref().zip(self.options.certificate_lifetime) {
                certificate::keep(&self.context.api, secret, &webhooks::host(&self.options), lifetime).await;
            }
        };
        let keys = OptionFuture::from(self.key_secret.as_ref().map(|secret| secret.keep(self)));
        tokio::join!(
            certificates,
            keys,
            webhooks::keep(self, registered),
            status::keep(self, for_status),
            reports::keep(self)
        );
    }

    pub fn health(&self) -> Health {
        let lookups = self.context.watches();
        let own = self
            .resources
            .watches
            .iter()
            .map(|(_, watch)| watch)
            .chain(&self.configurations.0)
            .chain(&self.secret)
            .chain(self.key_secret.iter().map(|secret| &secret.watch));
        let watches = own.chain(lookups.iter().chain([self.context.namespaces()]).map(Arc::as_ref));
        let mut kinds: Vec<(String, bool, usize)> = Vec::new();
        for watch in watches {
            let (name, is_healthy, count) =
                (watch.selection().resource.name(), watch.is_healthy(), watch.objects().count());
            // A policy may look up a kind that Stile watches for itself too.
            match kinds.iter_mut().find(|(known, ..)| *known == name) {
                Some(known) => (known.1, known.2) = (known.1 && is_healthy, known.2 + count),
                None => kinds.push((name, is_healthy, count)),
            }
        }
        let serving = self.serving.borrow().clone();
        let failing = ResourceKind::ALL.map(|kind| {
            let of_kind =
                serving.iter().flat_map(|serving| &serving.outcomes).filter(|outcome| outcome.resource.kind == kind);
            let failing =
                of_kind.filter(|outcome| matches!(outcome.condition, Condition::Invalid(_) | Condition::LoadFailed(_)));
            (kind.as_str(), failing.count())
        });
        Health {
            failing: failing.into(),
            is_leader: self.lease.is_held(),
            webhooks_in_sync: self.webhooks_in_sync.load(Ordering::Relaxed),
            last_scan: Some(self.last_scan.load(Ordering::Relaxed)).filter(|time| *time > 0),
            watches: kinds,
        }
    }
}

fn lacks_proven(Outcome { resource, condition }: &Outcome, pipeline: &Pipeline) -> bool {
    let is_broken = || {
        pipeline.policies().iter().any(|bound| *bound.name == *resource.name() && bound.policy.load_error().is_some())
    };
    resource.kind == ResourceKind::ClusterWasmPolicy
        && matches!(condition, Condition::LoadFailed(_))
        && resource.status().digest.is_some()
        && is_broken()
}
