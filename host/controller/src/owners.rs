//! What controls a ReplicaSet or a Job: asked once for each, and only where an Exemption names workloads.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use stile_kube::{Api, ApiResource};
use stile_object::WorkloadRef;

const TIMEOUT: Duration = Duration::from_secs(1);
/// An owner changes only by adoption or orphaning.
const KEEP_FOR: Duration = Duration::from_secs(60);
const MAX_KEPT: usize = 4096;

/// None if it is not known.
type Answer = Option<Option<WorkloadRef>>;

/// By the path and the uid of what is owned.
#[derive(Default)]
pub(crate) struct Owners(Mutex<HashMap<(String, String), (Instant, Answer)>>);

impl Owners {
    fn kept(&self) -> MutexGuard<'_, HashMap<(String, String), (Instant, Answer)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn controller_of(&self, api: &Api, namespace: &str, object: &WorkloadRef, uid: &str) -> Answer {
        let path = ApiResource::known(&format!("{}/v1", object.group), &object.kind).path(namespace, &object.name);
        let key = (path, uid.to_owned());
        if let Some((_, answer)) = self.kept().get(&key).filter(|(since, _)| since.elapsed() < KEEP_FOR) {
            return answer.clone();
        }
        let answer = match tokio::time::timeout(TIMEOUT, api.get(&key.0)).await.ok()? {
            Ok(found) if found.root().str_at("/metadata/uid") == Some(uid) => {
                Some(WorkloadRef::controller_of(found.root()))
            }
            Ok(_) => Some(None),
            Err(error) if error.is_forbidden() || error.is_not_found() => None,
            Err(_) => return None,
        };
        let mut kept = self.kept();
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        kept.insert(key, (Instant::now(), answer.clone()));
        answer
    }
}
