//! Picking the one replica that writes.
//!
//! A Lease has lapsed once it has not changed for its duration by this replica's own clock, so clocks need not agree.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::api::{Api, Error};
use crate::discovery::ApiResource;
use crate::error_log::RepeatedErrorLog;

const DURATION: Duration = Duration::from_secs(15);
const TRY_EVERY: Duration = Duration::from_secs(3);
const TRY_TIMEOUT: Duration = Duration::from_secs(4);
/// With one more pause and try, a leader that cannot renew has stopped before another may start.
const GIVE_UP_AFTER: Duration = Duration::from_secs(7);

pub struct Lease {
    api: Api,
    path: String,
    name: String,
    identity: String,
    is_held: watch::Sender<bool>,
}

impl Lease {
    pub fn new(api: &Api, namespace: &str, name: &str) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "stile".into());
        Self {
            api: api.clone(),
            path: ApiResource::known("coordination.k8s.io/v1", "Lease").path(namespace, name),
            name: name.to_owned(),
            identity: format!("{host}_{:08x}", fastrand::u32(..)),
            is_held: watch::Sender::new(false),
        }
    }

    pub fn is_held(&self) -> bool {
        *self.is_held.borrow()
    }

    /// Contends for ever, and runs `work` afresh for as long as each term lasts.
    /// While `insists`, it takes the Lease even from a live holder, once for each duration.
    pub async fn lead<F: Future<Output = ()>>(&self, insists: impl Fn() -> bool, work: impl Fn() -> F) {
        let mut held = self.is_held.subscribe();
        let terms = async {
            while held.wait_for(|held| *held).await.is_ok() {
                tracing::info!(identity = self.identity, "this replica is the leader");
                tokio::select! {
                    () = work() => {}
                    _ = async { held.wait_for(|held| !*held).await.is_ok() } => {}
                }
                tracing::warn!("this replica is no longer the leader");
            }
        };
        tokio::join!(self.contend(insists), terms);
    }

    async fn contend(&self, insists: impl Fn() -> bool) {
        let mut error_log = RepeatedErrorLog::new(format!("take part in the Lease {}", self.name));
        let (mut seen, mut renewed) = ((Value::Null, Instant::now()), Instant::now());
        loop {
            let started = Instant::now();
            let by_force = renewed.elapsed() > DURATION + TRY_EVERY && insists();
            let attempt = tokio::time::timeout(TRY_TIMEOUT, self.try_to_hold(&mut seen, by_force)).await;
            let attempt = attempt.unwrap_or_else(|_| Err(Error::new("the API server did not answer in time")));
            error_log.note(&attempt);
            if matches!(attempt, Ok(true)) {
                renewed = started;
            }
            let holds = attempt.unwrap_or_else(|_| self.is_held() && renewed.elapsed() < GIVE_UP_AFTER);
            self.is_held.send_if_modified(|held| std::mem::replace(held, holds) != holds);
            tokio::time::sleep(TRY_EVERY).await;
        }
    }

    /// `seen` is the Lease's spec, and since when it has been so.
    async fn try_to_hold(&self, seen: &mut (Value, Instant), by_force: bool) -> Result<bool, Error> {
        let mut lease = self.read().await?;
        let spec = &mut lease["spec"];
        if *spec != seen.0 {
            *seen = (spec.clone(), Instant::now());
        }
        let now = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.6fZ").to_string();
        match spec["holderIdentity"].as_str().unwrap_or_default() {
            holder if holder == self.identity => spec["renewTime"] = json!(now),
            holder if holder.is_empty() || by_force || seen.1.elapsed() >= DURATION => {
                *spec = json!({
                    "holderIdentity": self.identity,
                    "leaseDurationSeconds": DURATION.as_secs(),
                    "acquireTime": now,
                    "renewTime": now,
                    "leaseTransitions": spec["leaseTransitions"].as_i64().map_or(0, |count| count + 1),
                });
            }
            _ => return Ok(false),
        }
        // The write names the version that was read, or none, so of two contenders one fails.
        match self.api.replace(&self.path, &lease).await {
            Err(error) if error.is_conflict() || error.code == Some(422) => Ok(false),
            result => result.map(|()| true),
        }
    }

    async fn read(&self) -> Result<Value, Error> {
        match self.api.bytes(&self.path).await {
            Err(error) if error.is_not_found() => {
                Ok(json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name}}))
            }
            json => serde_json::from_slice(&json?).map(Value::Object).map_err(Error::new),
        }
    }

    /// Lets another take over at once. Call it after [`Self::lead`] has been dropped.
    pub async fn release(&self) {
        let release = async {
            let mut lease = self.read().await.ok().filter(|lease| lease["spec"]["holderIdentity"] == *self.identity)?;
            lease["spec"]["holderIdentity"] = json!("");
            self.api.replace(&self.path, &lease).await.ok()
        };
        self.is_held.send_replace(false);
        _ = tokio::time::timeout(TRY_TIMEOUT, release).await;
    }
}
