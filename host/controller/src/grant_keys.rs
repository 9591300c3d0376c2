//! The Secret that holds the keys for grants. It is the operator's to supply, rotate and back up.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use stile_exemption::GrantKeys;
use stile_kube::{Api, Error, RepeatedErrorLog, Watch};

use crate::ClusterContext;

const ENTRY: &str = "keys";
const PAUSE_AFTER_WRITE: Duration = Duration::from_secs(2);

pub(crate) struct KeySecret {
    pub watch: Watch,
    /// What the keys were last read from, so that a deleted Secret can be put back.
    loaded: Mutex<Option<Vec<u8>>>,
    error_log: Mutex<RepeatedErrorLog>,
}

impl KeySecret {
    pub fn new(watch: Watch) -> Self {
        let error_log = RepeatedErrorLog::new(format!("read the grant keys in the Secret {}", watch.name()));
        Self { watch, loaded: Mutex::default(), error_log: Mutex::new(error_log) }
    }

    /// Brings `keys` up to date, and says whether they changed. While the Secret is gone or unusable, they stay.
    pub fn load_into(&self, keys: &GrantKeys) -> bool {
        let Some(secret) = self.watch.only() else { return false };
        let text = secret.root().str_at(&format!("/data/{ENTRY}")).and_then(|text| BASE64_STANDARD.decode(text).ok());
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if text.is_some() && *loaded == text {
            return false;
        }
        let text = text.ok_or_else(|| format!("it has no entry {ENTRY:?}"));
        let result =
            text.and_then(|text| keys.load(&text).map(|()| *loaded = Some(text)).map_err(|error| error.to_string()));
        self.error_log.lock().unwrap_or_else(PoisonError::into_inner).note(&result);
        result.is_ok()
    }

    /// Creates the Secret when an Exemption first needs it, and puts it back if it is deleted. It never changes one.
    pub async fn keep(&self, context: &ClusterContext, issues_grants: impl Fn() -> bool) {
        let (mut error_log, mut changes) = (RepeatedErrorLog::new("store the grant keys"), context.changes.subscribe());
        self.watch.listed().await;
        loop {
            let known = self.loaded.lock().unwrap_or_else(PoisonError::into_inner).clone();
            let is_needed = known.is_some() || issues_grants();
            if is_needed && self.watch.only().is_none() {
                error_log.note(&self.create(&context.api, known).await);
                tokio::time::sleep(PAUSE_AFTER_WRITE).await;
            } else {
                _ = changes.changed().await;
            }
        }
    }

    async fn create(&self, api: &Api, known: Option<Vec<u8>>) -> Result<(), Error> {
        let text = known.map_or_else(|| GrantKeys::generate().map(String::into_bytes), Ok).map_err(Error::new)?;
        let (place, name) = (self.watch.selection(), self.watch.name());
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {ENTRY: BASE64_STANDARD.encode(text)}});
        match api.apply_unless_set(&place.resource.path(&place.namespace, name), &secret).await {
            Err(error) if error.is_conflict() => Ok(()),
            result => result.inspect(|()| tracing::info!("stored the grant keys in the Secret {name}; back it up")),
        }
    }
}
