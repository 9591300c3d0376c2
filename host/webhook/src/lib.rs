//! The HTTPS server that the Kubernetes API server calls: reviews, probes and metrics.

mod activity;
mod address;
mod allocator;
mod annotations;
mod answer;
mod audit;
mod body;
mod budget;
mod capacity;
mod certificate;
mod clients;
mod environment;
mod limits;
mod listener;
mod metrics;
mod policies;
mod records;
mod refusal;
mod report;
mod routes;
mod timeout;
mod traces;
mod unread;

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use futures::future::OptionFuture;
use stile_pipeline::{Phase, Pipeline};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

pub use address::Address;
pub use capacity::worker_threads;
pub use certificate::{Certificate, CertificateError, CertificateFiles, CurrentCertificate};
pub use clients::ClientCheck;
pub use environment::{Environment, Gauge, Vetting};
pub use records::{Destination, RecordOptions, Records};
pub use traces::{Traces, TracesError};

use capacity::Capacity;
use listener::{Listener, Stage};
use metrics::RequestMetrics;
use policies::Policies;

const REVIEW_ROUTES: [(&str, Phase); 5] = [
    ("/mutate", Phase::Mutate),
    ("/validate", Phase::Validate),
    ("/admit", Phase::Both),
    ("/mutate-once", Phase::MutateOnce),
    ("/mutate-others", Phase::MutateOthers),
];

/// How long teams' policies, and those that fail open, may keep a new server from being ready.
const LOADING_GRACE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Options {
    /// Without it, anyone may ask for a review.
    pub clients: Option<ClientCheck>,
    pub traces: Option<Traces>,
    pub records: Option<Records>,
    pub environment: Option<Arc<dyn Environment>>,
}

/// It answers probes from the start, and reviews once it has a pipeline.
pub struct Server {
    certificate: CurrentCertificate,
    options: Options,
    started: Instant,
    policies: ArcSwapOption<Policies>,
    stage: watch::Sender<Stage>,
    capacity: Capacity,
    requests: RequestMetrics,
}

impl Server {
    pub fn new(certificate: CurrentCertificate, options: Options) -> Arc<Self> {
        Arc::new(Self {
            certificate,
            options,
            started: Instant::now(),
            policies: ArcSwapOption::empty(),
            stage: watch::Sender::new(Stage::Serving),
            capacity: Capacity::default(),
            requests: RequestMetrics::new(),
        })
    }

    /// The server is ready once no policy is still loading. A review under way ends with the pipeline that it began with.
    pub fn set_pipeline(&self, pipeline: Arc<Pipeline>) {
        let policies = Policies::new(pipeline, self.policies.load().as_deref());
        self.policies.store(Some(Arc::new(policies)));
    }

    /// Serves until `stop`, and for `delay` more while no longer ready. Then finishes the requests that it has.
    pub async fn run(self: &Arc<Self>, socket: TcpListener, stop: impl Future<Output = ()>, delay: Duration) {
        allocator::return_large_buffers_when_freed();
        let clients = self.options.clients.as_ref();
        let tls = TlsAcceptor::from(Arc::new(self.certificate.server_config(clients.is_some())));
        let listener = Listener::new(tls, routes::router(self.clone()), self.stage.subscribe());
        let leave = async {
            stop.await;
            self.stage.send_replace(Stage::Leaving);
            tracing::info!("shutting down: no longer ready, and closing the port in {} s", delay.as_secs_f32());
            tokio::time::sleep(delay).await;
        };
        tokio::select! {
            () = listener.clone().accept(socket) => {}
            () = listener.while_crowded(|| self.capacity.refuse_stalled()) => {}
            () = allocator::keep_returning_free_pages() => {}
            () = leave => {}
            Some(()) = OptionFuture::from(clients.map(ClientCheck::follow)) => {}
        }
        self.stage.send_replace(Stage::Draining);
        listener.drained().await;
    }

    fn unready(&self) -> Option<&'static str> {
        if *self.stage.borrow() != Stage::Serving {
            return Some("shutting down");
        }
        let is_young = self.started.elapsed() < LOADING_GRACE;
        let loading = self.policies.load().as_ref().is_none_or(|policies| policies.are_loading(is_young));
        let environment = self.options.environment.as_ref().and_then(|environment| environment.unready());
        environment.or(loading.then_some("loading policies"))
    }
}
