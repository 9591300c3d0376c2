//! The writes that replicas have allowed and the watches do not show yet, shared in one Secret.
//!
//! Each write is one key, added by a merge patch. The API server puts patches in an order and answers each with the
//! whole Secret, so one call both enters a write and tells which came before it.

mod contents;
mod exchange;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use stile_kube::Watch;
use stile_pipeline::{Assumed, Ledger, Write};

use self::contents::Contents;
pub(crate) use self::exchange::LedgerSecret;
use self::exchange::{Answer, Refusal};

const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);
const RETRY_AFTER: Duration = Duration::from_millis(100);

/// The part of the ledger that is about one watched kind.
pub(crate) struct KindLedger {
    secret: Arc<LedgerSecret>,
    watch: Arc<Watch>,
    /// As in a [`Write`].
    kind: String,
}

impl KindLedger {
    pub fn new(secret: &Arc<LedgerSecret>, watch: &Arc<Watch>) -> Self {
        let resource = &watch.selection().resource;
        let kind = format!("{}/{}", resource.group, resource.kind);
        secret.follow(&kind, watch);
        Self { secret: Arc::clone(secret), watch: Arc::clone(watch), kind }
    }

    fn assumed(&self, contents: &Contents) -> Vec<Assumed> {
        contents.assumed(&self.kind, &self.watch).cloned().collect()
    }

    /// Reads the ledger, after adding a write if one is given.
    async fn call(&self, entry: Option<(u64, Arc<Write>)>, deadline: Instant) -> Result<Vec<Assumed>, String> {
        let mut problem = "the API server did not answer".to_owned();
        let tries = async {
            loop {
                match self.secret.ask(entry.clone()).await {
                    Ok(answer) => return Some(answer),
                    Err(Refusal { message, is_lasting }) => {
                        problem = message;
                        if is_lasting {
                            return None;
                        }
                    }
                }
                tokio::time::sleep(RETRY_AFTER).await;
            }
        };
        let answer = tokio::time::timeout_at(deadline.into(), tries).await.ok().flatten();
        let Answer { contents, not_earlier } = answer.ok_or(problem)?;
        self.catch_up(contents.stored_up_to(&self.kind), deadline).await?;
        let mut assumed = self.assumed(&contents);
        assumed.retain(|each| !not_earlier.contains(&each.id));
        Ok(assumed)
    }

    /// Another replica, whose watch is ahead, may have taken out writes that this one has yet to see stored.
    async fn catch_up(&self, version: u64, deadline: Instant) -> Result<(), String> {
        let mut pause = FIRST_PAUSE;
        while !self.watch.is_healthy() || self.watch.reached() < version {
            if Instant::now() + pause >= deadline {
                return Err(format!("the watch on {} is behind", self.watch.selection().resource.name()));
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
        Ok(())
    }
}

impl Ledger for KindLedger {
    fn api_version(&self) -> String {
        self.watch.selection().resource.api_version()
    }

    fn is_namespaced(&self) -> bool {
        self.watch.selection().resource.is_namespaced
    }

    fn known(&self) -> Vec<Assumed> {
        self.assumed(&self.secret.contents())
    }

    fn read(&self, deadline: Instant) -> BoxFuture<'_, Result<Vec<Assumed>, String>> {
        Box::pin(self.call(None, deadline))
    }

    fn enter(&self, id: u64, write: Arc<Write>, deadline: Instant) -> BoxFuture<'_, Result<Vec<Assumed>, String>> {
        Box::pin(self.call(Some((id, write)), deadline))
    }

    fn withdraw(&self, id: u64) {
        self.secret.withdraw(id);
    }

    fn new_id(&self) -> u64 {
        fastrand::u64(..)
    }
}
