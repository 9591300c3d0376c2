//! Which certificate a replica serves, and when it switches.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::Replica;
use crate::Issued;

/// How long a new CA is in the webhook configurations before every API server is taken to have seen it.
const SETTLE: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(100);

impl Replica {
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

    /// Whether the webhook configurations have come to trust this replica.
    pub(crate) fn is_trusted(&self) -> bool {
        self.is_trusted.load(Ordering::Relaxed)
    }
}
