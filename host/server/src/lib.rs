//! A running server: the webhook, joined to policies that stay current and to the controllers of a cluster.

mod cluster;
mod follow;
mod records;
mod signals;
mod vet;

use std::cell::{Cell, OnceCell};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::OptionFuture;
use stile_exemption::GrantKeys;
use stile_loader::{Loader, Sources};
use stile_sandbox::Usage;
use stile_webhook::{Address, CertificateFiles, ClientCheck, CurrentCertificate, Records, Server, Traces};
use tokio::sync::watch;
use tokio::task::{block_in_place, spawn_blocking};

pub use self::cluster::ClusterOptions;
use self::cluster::InCluster;
pub use self::records::DecisionLog;
use self::signals::StopSignals;

/// What queued decision records get after a second signal.
const HURRIED_FLUSH: Duration = Duration::from_secs(2);

pub struct Options {
    pub sources: Sources,
    pub listen: Address,
    /// Without them, Stile makes a certificate.
    pub certificate: Option<CertificateFiles>,
    /// Without it, anyone may ask for a review.
    pub client_ca: Option<PathBuf>,
    /// The names that a client's certificate may have; empty for any.
    pub client_names: Vec<String>,
    /// How long to go on serving after SIGTERM.
    pub shutdown_delay: Duration,
    pub decision_log: DecisionLog,
    /// None for a server that reads only files.
    pub cluster: Option<ClusterOptions>,
}

/// Serves until a signal.
pub async fn run(options: Options) -> Result<()> {
    let (sources, files) = (options.sources, options.certificate);
    let mut signals = StopSignals::install().context("cannot handle signals")?;
    let clients = options.client_ca.map(|file| ClientCheck::load(&file, options.client_names)).transpose()?;
    let traces = block_in_place(Traces::from_env)?;
    let records = options.decision_log.start()?;
    let loader = Arc::new(Loader::new(&sources.registry, Usage::Server)?);
    let keys = sources.keys.follow()?;
    let cluster = InCluster::join(options.cluster, files.clone(), keys.clone(), &loader).await?;
    let keys = cluster.as_ref().map(|cluster| cluster.replica.grant_keys.clone()).or(keys);
    let mut has_passing_key = keys.is_none();
    let keys = keys.map_or_else(passing_key, Ok)?;

    // In a cluster the port waits for a certificate, and the policies load meanwhile.
    let (running, latest) = (OnceCell::<Arc<Server>>::new(), Cell::new(None));
    let (stop, stopping) = watch::channel(false);
    let stopped = || async { _ = stopping.clone().wait_for(|stop| *stop).await };
    let serve = async {
        let certificate = match &cluster {
            Some(cluster) => tokio::select! {
                certificate = cluster.certificate() => certificate?,
                () = stopped() => return anyhow::Ok(()),
            },
            None => from_files(files.map_or_else(|| self_signed(&options.listen), Ok)?)?,
        };
        let socket = options.listen.bind().await.with_context(|| format!("cannot listen on {}", options.listen))?;
        tracing::info!("listening on https://{}", socket.local_addr()?);
        let environment = cluster.clone().map(|cluster| cluster as _);
        let webhook = stile_webhook::Options { clients, traces: traces.clone(), records: records.clone(), environment };
        let server = Server::new(certificate, webhook);
        latest.take().into_iter().for_each(|pipeline| server.set_pipeline(pipeline));
        _ = running.set(Arc::clone(&server));
        server.run(socket, stopped(), options.shutdown_delay).await;
        Ok(())
    };
    let lead = async {
        if let Some(cluster) = &cluster {
            cluster.lead(stopped()).await;
        }
        Ok(())
    };
    let replica = cluster.as_ref().map(|cluster| &*cluster.replica);
    let follow = follow::follow(sources, loader, keys, replica, |pipeline| {
        if pipeline.exemption_set().issues_grants() && std::mem::take(&mut has_passing_key) {
            tracing::warn!("grants will not outlast this process, nor count with another; pass --grant-key");
        }
        match running.get() {
            Some(server) => server.set_pipeline(pipeline),
            None => latest.set(Some(pipeline)),
        }
    });
    let signalled_twice = async {
        signals.next().await;
        stop.send_replace(true);
        signals.next().await;
    };
    let flush = || OptionFuture::from(records.as_ref().map(Records::flush));
    let serve_and_flush = async {
        let ended = tokio::select! {
            result = async { tokio::try_join!(serve, lead) } => result.map(|_| ()),
            Err(error) = follow => Err(error),
        };
        flush().await;
        ended
    };
    tokio::select! {
        result = serve_and_flush => result.map(|()| tracing::info!("stopped"))?,
        () = signalled_twice => {
            tracing::warn!("stopped at once, on a second signal");
            _ = tokio::time::timeout(HURRIED_FLUSH, flush()).await;
        }
    }
    if let Some(traces) = traces {
        spawn_blocking(move || traces.shutdown()).await?;
    }
    Ok(())
}

fn passing_key() -> Result<GrantKeys> {
    let keys = GrantKeys::default();
    keys.load(GrantKeys::generate()?.as_bytes())?;
    Ok(keys)
}

fn from_files(files: CertificateFiles) -> Result<CurrentCertificate> {
    let certificate = CurrentCertificate::new(files.load()?);
    tokio::spawn(files.follow(certificate.clone()));
    Ok(certificate)
}

fn self_signed(address: &Address) -> Result<CertificateFiles> {
    const FIX: &str = "no self-signed certificate (pass --tls-cert and --tls-key, or set STILE_CACHE_DIR)";
    let cache = stile_toolchain::cache_dir().context("there is no home folder").context(FIX)?;
    let files = CertificateFiles::self_signed(&cache.join("tls"), address.host()).context(FIX)?;
    tracing::info!("using the self-signed certificate {}", files.chain.display());
    Ok(files)
}
