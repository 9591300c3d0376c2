//! Sends admissions as fast as they are answered, and checks every answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rustls::ClientConfig;
use serde_json::Value;
use stile_tests::wire::{self, Connection};
use stile_tests::{Answer, Endpoint, Server};
use tokio::task::JoinSet;

use crate::capture::Captured;
use crate::usage;

/// The share of a measurement that is run beforehand and thrown away.
const WARM_UP: f64 = 0.1;

/// A request, ready to send, and the only right answer to it.
pub struct Call {
    request: Vec<u8>,
    expected: Vec<u8>,
}

#[derive(PartialEq)]
pub enum Reply {
    Right,
    Shed,
}

impl Call {
    /// Makes the call once, and reads the answer in full. From then on, comparing bytes is enough.
    pub fn rehearse(server: &Endpoint, path: &str, review: &str) -> Result<(Self, Answer)> {
        let path = format!("{path}?timeout=10s");
        let expected = server.post(&path, review.to_owned()).error_for_status()?.bytes()?.to_vec();
        let answer = Answer::to(&serde_json::from_str(review)?, &serde_json::from_slice(&expected)?);
        ensure!(answer.allowed && answer.warnings.is_empty(), "{path} objects to a sample: {}", answer.response);
        Ok((Self { request: wire::post(&path, review), expected }, answer))
    }

    pub async fn make(&self, connection: &mut Connection) -> Result<Reply> {
        connection.send(&self.request).await?;
        let reply = connection.receive().await?;
        if reply.first_line.starts_with("HTTP/1.1 429") {
            return Ok(Reply::Shed);
        }
        let right = reply.first_line == "HTTP/1.1 200 OK" && reply.body == self.expected;
        ensure!(right, "an answer changed under load:\n{:.2000}", String::from_utf8_lossy(reply.bytes));
        Ok(Reply::Right)
    }
}

/// The calls that admit one object, in order.
pub struct Admission(pub Vec<Call>);

impl Admission {
    /// As an API server does it: `/mutate`, then `/validate` with the patched Pod.
    pub fn rehearse(server: &Server, captured: &Captured) -> Result<Self> {
        let (mutate, answer) = Call::rehearse(server, "/mutate", &captured.mutate)?;
        let patch: json_patch::Patch = serde_json::from_value(answer.patch.into())?;
        let mut review: Value = serde_json::from_str(&captured.validate)?;
        json_patch::patch(&mut review["request"]["object"], &patch)?;
        let (validate, _) = Call::rehearse(server, "/validate", &review.to_string())?;
        Ok(Self(vec![mutate, validate]))
    }
}

#[derive(Clone, Copy)]
pub struct Load {
    pub duration: Duration,
    pub connections: usize,
}

/// Times are for a whole admission.
pub struct Figures {
    pub per_second: f64,
    pub p50: Duration,
    pub p99: Duration,
    pub server_cpu: Duration,
    pub peak_resident: u64,
}

impl Load {
    pub fn measure(self, server: &Server, admissions: Vec<Admission>) -> Result<Figures> {
        self.measure_trusting(&server.certificate.client_config(), server, admissions)
    }

    /// Each connection goes round `admissions`. They share one thread, to leave the rest to the server.
    pub fn measure_trusting(
        self,
        trust: &Arc<ClientConfig>,
        server: &Endpoint,
        admissions: Vec<Admission>,
    ) -> Result<Figures> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let (admissions, process) = (Arc::from(admissions), server.process.id());
        runtime.block_on(async {
            let mut connections = Vec::new();
            for _ in 0..self.connections {
                connections.push(Connection::open(server.address, Arc::clone(trust)).await?);
            }
            drive_all(&mut connections, &admissions, self.duration.mul_f64(WARM_UP)).await?;
            let (start, cpu_before) = (Instant::now(), usage::cpu_time(process)?);
            let mut latencies = drive_all(&mut connections, &admissions, self.duration).await?;
            let (elapsed, cpu) = (start.elapsed(), usage::cpu_time(process)? - cpu_before);
            latencies.sort_unstable();
            Ok(Figures {
                per_second: latencies.len() as f64 / elapsed.as_secs_f64(),
                p50: latencies[latencies.len() / 2],
                p99: latencies[latencies.len() * 99 / 100],
                server_cpu: cpu.div_f64(latencies.len() as f64),
                peak_resident: usage::peak_resident(process)?,
            })
        })
    }
}

async fn drive_all(
    connections: &mut Vec<Connection>,
    admissions: &Arc<[Admission]>,
    duration: Duration,
) -> Result<Vec<Duration>> {
    let end = Instant::now() + duration;
    let tasks: JoinSet<_> = connections.drain(..).map(|each| drive(each, Arc::clone(admissions), end)).collect();
    let mut latencies = Vec::new();
    for outcome in tasks.join_all().await {
        let (connection, its_latencies) = outcome?;
        connections.push(connection);
        latencies.extend(its_latencies);
    }
    Ok(latencies)
}

/// Makes at least one admission.
async fn drive(
    mut connection: Connection,
    admissions: Arc<[Admission]>,
    end: Instant,
) -> Result<(Connection, Vec<Duration>)> {
    let mut latencies = Vec::new();
    for Admission(calls) in admissions.iter().cycle() {
        let start = Instant::now();
        for call in calls {
            ensure!(call.make(&mut connection).await? == Reply::Right, "a request was shed");
        }
        latencies.push(start.elapsed());
        if Instant::now() >= end {
            break;
        }
    }
    Ok((connection, latencies))
}
