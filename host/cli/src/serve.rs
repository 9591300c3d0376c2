//! `stile serve`: the admission webhook.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use stile_webhook::{Address, CertificateFiles, CurrentCertificate, Server};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

use crate::load::Sources;
use crate::logging::LogFormat;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: Sources,

    /// Where to listen, such as 127.0.0.1:8443, or :8443 for every interface
    #[arg(long, value_name = "ADDR")]
    listen: Address,

    /// The certificate chain, as PEM; reloaded when it changes [default: a self-signed one]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// How long to go on serving after SIGTERM, while /readyz fails
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    shutdown_delay: Duration,

    /// The form of the log
    #[arg(long, value_enum, default_value = "text")]
    pub log_format: LogFormat,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut signals = StopSignals::install().context("cannot handle signals")?;
    let files = match args.tls_cert.zip(args.tls_key) {
        Some((chain, key)) => CertificateFiles { chain, key },
        None => self_signed(&args.listen)?,
    };
    let certificate = CurrentCertificate::new(files.load()?);
    tokio::spawn(files.follow(certificate.clone()));

    let socket = args.listen.bind().await.with_context(|| format!("cannot listen on {}", args.listen))?;
    tracing::info!("listening on https://{}", socket.local_addr()?);

    let server = Server::new(certificate);
    let (stop, stopped) = oneshot::channel();
    let signalled_twice = async {
        signals.next().await;
        _ = stop.send(());
        signals.next().await;
    };
    tokio::select! {
        () = server.run(socket, async { _ = stopped.await }, args.shutdown_delay) => tracing::info!("stopped"),
        () = signalled_twice => tracing::warn!("stopped at once, on a second signal"),
        Err(error) = args.sources.follow(|pipeline| server.set_pipeline(Arc::new(pipeline))) => return Err(error),
    }
    Ok(ExitCode::SUCCESS)
}

fn self_signed(address: &Address) -> Result<CertificateFiles> {
    const FIX: &str = "no self-signed certificate (pass --tls-cert and --tls-key, or set STILE_CACHE_DIR)";
    let cache = stile_toolchain::cache_dir().context("there is no home folder").context(FIX)?;
    let files = CertificateFiles::self_signed(&cache.join("tls"), address.host()).context(FIX)?;
    tracing::info!("using the self-signed certificate {}", files.chain.display());
    Ok(files)
}

struct StopSignals {
    terminate: Signal,
    interrupt: Signal,
}

impl StopSignals {
    fn install() -> std::io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
