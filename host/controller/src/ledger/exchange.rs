//! The calls to the Secret: one at a time, each for all the reviews that have come since the last.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use stile_kube::{Api, ApiResource, Error, RepeatedErrorLog, Watch, parse};
use stile_pipeline::Write;
use stile_values::{Doc, Node};
use tokio::sync::{mpsc, oneshot};

use super::contents::{Contents, Patch, key_of};

/// Short enough that a review has time for a second try after a connection has gone silent.
const CALL_TIMEOUT: Duration = Duration::from_secs(4);
const CLEAN_AFTER: Duration = Duration::from_secs(1);
/// Of writes in base64. A Secret holds 1 MiB once decoded, which leaves room for replicas that add at the same time.
const MAX_BYTES: usize = 1 << 20;
/// So that the writes of one namespace cannot keep out the others'.
const MAX_NAMESPACE_BYTES: usize = MAX_BYTES / 4;

pub(crate) struct LedgerSecret {
    shared: Arc<Shared>,
    calls: mpsc::UnboundedSender<Call>,
}

struct Shared {
    api: Api,
    name: String,
    path: String,
    contents: ArcSwap<Contents>,
    /// By kind.
    watches: Mutex<HashMap<String, Weak<Watch>>>,
}

type Reply = oneshot::Sender<Result<Answer, Refusal>>;

enum Call {
    Ask(Option<(u64, Arc<Write>)>, Reply),
    Withdraw(u64),
}

pub(super) struct Answer {
    pub contents: Arc<Contents>,
    /// The write that was entered, and those that came after it in the same patch.
    pub not_earlier: Vec<u64>,
}

pub(super) struct Refusal {
    pub message: String,
    /// Whether trying again is of no use.
    pub is_lasting: bool,
}

impl LedgerSecret {
    /// It makes no call until it is first asked, and stops when dropped.
    pub fn start(api: &Api, namespace: &str, name: &str) -> Self {
        let shared = Arc::new(Shared {
            api: api.clone(),
            name: name.to_owned(),
            path: ApiResource::known("v1", "Secret").path(namespace, name),
            contents: ArcSwap::default(),
            watches: Mutex::default(),
        });
        let (calls, received) = mpsc::unbounded_channel();
        tokio::spawn(Arc::clone(&shared).run(received));
        Self { shared, calls }
    }

    /// Has the writes of a kind taken out once this watch shows them.
    pub(super) fn follow(&self, kind: &str, watch: &Arc<Watch>) {
        let mut watches = self.shared.watches.lock().unwrap_or_else(PoisonError::into_inner);
        watches.insert(kind.to_owned(), Arc::downgrade(watch));
    }

    /// As last heard.
    pub(super) fn contents(&self) -> Arc<Contents> {
        self.shared.contents.load_full()
    }

    /// The contents as of a moment after this was called, with `entry` added.
    pub(super) async fn ask(&self, entry: Option<(u64, Arc<Write>)>) -> Result<Answer, Refusal> {
        let (reply, answer) = oneshot::channel();
        _ = self.calls.send(Call::Ask(entry, reply));
        answer.await.unwrap_or_else(|_| Err(Refusal { message: "Stile is stopping".into(), is_lasting: true }))
    }

    pub(super) fn withdraw(&self, id: u64) {
        _ = self.calls.send(Call::Withdraw(id));
    }
}

/// What one call to the API server is to do.
#[derive(Default)]
struct Batch {
    patch: Patch,
    /// The writes that it enters, in order.
    entered: Vec<u64>,
    /// Each with its place in `entered`, unless it only reads.
    replies: Vec<(Option<usize>, Reply)>,
    /// Whether it is worth a patch. Cleaning alone is worth one now and then.
    must_write: bool,
}

impl Shared {
    async fn run(self: Arc<Self>, mut calls: mpsc::UnboundedReceiver<Call>) {
        let mut error_log = RepeatedErrorLog::new(format!("share writes in the Secret {}", self.name));
        let (mut withdrawn, mut last_patch) = (Vec::new(), Instant::now());
        loop {
            let mut received = Vec::new();
            let is_idle = self.contents.load().is_empty() && withdrawn.is_empty();
            tokio::select! {
                count = calls.recv_many(&mut received, usize::MAX) => if count == 0 { return },
                () = tokio::time::sleep(CLEAN_AFTER), if !is_idle => {}
            }
            let mut batch = self.batch(received, &mut withdrawn);
            batch.must_write |= !batch.patch.is_empty() && last_patch.elapsed() >= CLEAN_AFTER;
            if batch.must_write {
                last_patch = Instant::now();
            }
            if batch.must_write || !batch.replies.is_empty() || self.contents.load().has_writes() {
                let patch = batch.must_write.then_some(batch.patch);
                let late = |_| Err(Error::new("the API server did not answer"));
                let result = tokio::time::timeout(CALL_TIMEOUT, self.exchange(patch)).await.unwrap_or_else(late);
                error_log.note(&result);
                if result.is_ok() {
                    withdrawn.clear();
                } else {
                    // Any that the Secret has beside these will expire.
                    withdrawn.retain(|id| self.contents.load().has(*id));
                }
                for (place, reply) in batch.replies {
                    let not_earlier = place.map(|place| batch.entered[place..].to_vec()).unwrap_or_default();
                    let answer = result.clone().map(|contents| Answer { contents, not_earlier });
                    _ = reply.send(answer.map_err(|error| self.refusal(&error)));
                }
            }
        }
    }

    fn batch(&self, calls: Vec<Call>, withdrawn: &mut Vec<u64>) -> Batch {
        let contents = self.contents.load();
        let mut asked = Vec::new();
        for call in calls {
            match call {
                Call::Withdraw(id) => withdrawn.push(id),
                Call::Ask(entry, reply) if !reply.is_closed() => asked.push((entry, reply)),
                Call::Ask(..) => {}
            }
        }
        let mut batch = Batch { patch: contents.cleanup(&self.watches()), ..Batch::default() };
        batch.patch.extend(withdrawn.iter().map(|id| (key_of(*id), Value::Null)));
        batch.must_write = !withdrawn.is_empty();

        let mut by_namespace = contents.bytes_by_namespace(&batch.patch);
        let mut total: usize = by_namespace.values().sum();
        for (entry, reply) in asked {
            let Some((id, write)) = entry else {
                batch.replies.push((None, reply));
                continue;
            };
            let text = BASE64_STANDARD.encode(write.to_json());
            let in_namespace = by_namespace.entry(write.key.0.clone()).or_default();
            batch.must_write = true;
            if *in_namespace + text.len() > MAX_NAMESPACE_BYTES || total + text.len() > MAX_BYTES {
                let message = "too many were allowed and are not stored yet".into();
                _ = reply.send(Err(Refusal { message, is_lasting: false }));
                continue;
            }
            (*in_namespace, total) = (*in_namespace + text.len(), total + text.len());
            batch.replies.push((Some(batch.entered.len()), reply));
            batch.entered.push(id);
            batch.patch.insert(key_of(id), text.into());
        }
        batch
    }

    fn watches(&self) -> HashMap<String, Arc<Watch>> {
        let watches = self.watches.lock().unwrap_or_else(PoisonError::into_inner);
        watches.iter().filter_map(|(kind, watch)| Some((kind.clone(), watch.upgrade()?))).collect()
    }

    async fn exchange(&self, patch: Option<Patch>) -> Result<Arc<Contents>, Error> {
        let secret = match patch {
            Some(data) => Some(parse(&self.patch(&json!({"data": data})).await?)?),
            None => match self.api.get(&self.path).await {
                Err(error) if error.is_not_found() => None,
                result => Some(result?),
            },
        };
        let contents = Arc::new(self.contents.load().followed_by(secret.as_ref().map_or(Node::NULL, Doc::root)));
        self.contents.store(Arc::clone(&contents));
        Ok(contents)
    }

    async fn patch(&self, patch: &Value) -> Result<Vec<u8>, Error> {
        match self.api.merge_and_get(&self.path, patch).await {
            Err(error) if error.is_not_found() => {
                let empty = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": self.name}});
                self.api.apply(&self.path, &empty).await?;
                self.api.merge_and_get(&self.path, patch).await
            }
            result => result,
        }
    }

    fn refusal(&self, error: &Error) -> Refusal {
        Refusal { message: format!("cannot use the Secret {}: {error}", self.name), is_lasting: error.is_forbidden() }
    }
}
