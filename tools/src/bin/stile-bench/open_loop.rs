//! Sends admissions at a set rate, however slowly they are answered, as the clients of a cluster do.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustls::ClientConfig;
use stile_tests::wire::Connection;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::load::{Admission, Reply};

const USUAL_CONNECTIONS: usize = 64;

pub struct OpenLoop {
    runtime: tokio::runtime::Runtime,
    pool: Arc<Pool>,
}

struct Pool {
    address: SocketAddr,
    trust: Arc<ClientConfig>,
    admissions: Arc<[Admission]>,
    idle: Mutex<Vec<Connection>>,
}

/// Times run from when each admission was due, in order.
#[derive(Default)]
pub struct Latencies {
    pub answered: Vec<Duration>,
    pub shed: Vec<Duration>,
}

pub fn percentile(sorted: &[Duration], percent: usize) -> Duration {
    sorted.get(sorted.len() * percent / 100).or(sorted.last()).copied().unwrap_or_default()
}

impl OpenLoop {
    pub fn connect(address: SocketAddr, trust: Arc<ClientConfig>, admissions: Arc<[Admission]>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let clients = Self { runtime, pool: Arc::new(Pool { address, trust, admissions, idle: Mutex::default() }) };
        clients.with_more_connections(USUAL_CONNECTIONS)
    }

    /// Opens them now, so that handshakes are not what is measured.
    pub fn with_more_connections(self, count: usize) -> Result<Self> {
        for _ in 0..count {
            let connection =
                self.runtime.block_on(Connection::open(self.pool.address, Arc::clone(&self.pool.trust)))?;
            self.pool.idle.lock().unwrap_or_else(PoisonError::into_inner).push(connection);
        }
        Ok(self)
    }

    /// Arrivals are random, from a fixed seed. An admission's calls go out together, as to validating webhooks.
    pub fn run(&self, per_second: f64, duration: Duration) -> Result<Latencies> {
        let (sender, mut arrivals) = mpsc::unbounded_channel();
        // A thread, as the runtime's timers count whole milliseconds.
        std::thread::spawn(move || {
            let (mut random, start, mut offset) = (fastrand::Rng::with_seed(1), Instant::now(), Duration::ZERO);
            while offset < duration && sender.send(start + offset).is_ok() {
                offset += Duration::from_secs_f64(-(1.0 - random.f64()).ln() / per_second);
                std::thread::sleep(offset.saturating_sub(start.elapsed()));
            }
        });
        self.runtime.block_on(async {
            let (mut tasks, mut latencies) = (JoinSet::new(), Latencies::default());
            while let Some(due) = arrivals.recv().await {
                tasks.spawn(Arc::clone(&self.pool).admit(tasks.len(), due));
            }
            for outcome in tasks.join_all().await {
                match outcome? {
                    (Reply::Right, time) => latencies.answered.push(time),
                    (Reply::Shed, time) => latencies.shed.push(time),
                }
            }
            latencies.answered.sort_unstable();
            latencies.shed.sort_unstable();
            Ok(latencies)
        })
    }
}

impl Pool {
    async fn admit(self: Arc<Self>, number: usize, due: Instant) -> Result<(Reply, Duration)> {
        let admission = number % self.admissions.len();
        let calls: JoinSet<_> =
            (0..self.admissions[admission].0.len()).map(|call| Arc::clone(&self).call(admission, call)).collect();
        let replies = calls.join_all().await.into_iter().collect::<Result<Vec<_>>>()?;
        Ok((if replies.contains(&Reply::Shed) { Reply::Shed } else { Reply::Right }, due.elapsed()))
    }

    async fn call(self: Arc<Self>, admission: usize, call: usize) -> Result<Reply> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let known = idle().pop();
        let mut connection = match known {
            Some(connection) => connection,
            None => Connection::open(self.address, Arc::clone(&self.trust)).await?,
        };
        let reply = self.admissions[admission].0[call].make(&mut connection).await?;
        idle().push(connection);
        Ok(reply)
    }
}
