//! Writing down when each Exemption was last used. Any replica does, since the leader sees only its own share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;
use stile_api::ResourceKind;
use stile_kube::Api;
use stile_pipeline::Decision;

use crate::resources::api_resource;

const AT_MOST_EVERY: Duration = Duration::from_secs(60);

/// When each was last written.
#[derive(Default)]
pub(crate) struct Usage(Mutex<HashMap<Arc<str>, Instant>>);

impl Usage {
    /// It never waits. A write that fails is made up for by a later use.
    pub fn note(&self, api: &Api, decision: &Decision) {
        for waiver in decision.waivers() {
            let mut written = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            if written.get(&waiver.name).is_some_and(|time| time.elapsed() < AT_MOST_EVERY) {
                continue;
            }
            written.retain(|_, time| time.elapsed() < AT_MOST_EVERY);
            written.insert(Arc::clone(&waiver.name), Instant::now());
            let (api, path) = (api.clone(), api_resource(ResourceKind::Exemption).path("", &waiver.name) + "/status");
            let patch = json!({"status": {"lastUsed": format!("{:.0}", Timestamp::now())}});
            tokio::spawn(async move { api.merge(&path, &patch).await });
        }
    }
}
