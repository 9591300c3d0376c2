//! The HTTPS server that the Kubernetes API server calls: reviews, probes and metrics.

mod activity;
mod address;
mod answer;
mod body;
mod capacity;
mod certificate;
mod connection;
mod listener;
mod metrics;
mod policies;
mod refusal;
mod report;
mod routes;
mod timeout;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use stile_pipeline::Pipeline;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

pub use address::Address;
pub use certificate::{Certificate, CertificateError, CertificateFiles, CurrentCertificate};

use capacity::Capacity;
use listener::{Listener, Stage};
use metrics::RequestMetrics;
use policies::Policies;

/// It answers probes from the start, and reviews once it has a pipeline.
pub struct Server {
    certificate: CurrentCertificate,
    policies: ArcSwapOption<Policies>,
    stage: watch::Sender<Stage>,
    capacity: Capacity,
    requests: RequestMetrics,
}

impl Server {
    pub fn new(certificate: CurrentCertificate) -> Arc<Self> {
        Arc::new(Self {
            certificate,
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
        let tls = TlsAcceptor::from(Arc::new(self.certificate.server_config()));
        let listener = Listener::new(tls, routes::router(self.clone()), self.stage.subscribe());
        let leave = async {
            stop.await;
            self.stage.send_replace(Stage::Leaving);
            tracing::info!("shutting down: no longer ready, and closing the port in {} s", delay.as_secs_f32());
            tokio::time::sleep(delay).await;
        };
        tokio::select! {
            () = listener.clone().accept(socket) => {}
            () = leave => {}
        }
        self.stage.send_replace(Stage::Draining);
        listener.drained().await;
    }
}
