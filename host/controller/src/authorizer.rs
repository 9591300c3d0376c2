//! SubjectAccessReviews for policies: equal ones share a call, and its answer is kept briefly.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use stile_kube::{Api, Error};
use stile_pipeline::{AccessReview, Patience};
use stile_values::Doc;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

const COLLECTION: &str = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
/// From when the question was put, so that a right that is taken away is honoured no longer than this.
const KEEP_FOR: Duration = Duration::from_secs(5);
const MAX_KEPT: usize = 1024;
const MAX_CALLS_AT_ONCE: usize = 32;

struct Question {
    since: Instant,
    answer: Mutex<Option<Result<Doc, String>>>,
    answered: Condvar,
}

pub(crate) struct Authorizer {
    api: Api,
    /// Policies ask from threads of their own.
    runtime: Handle,
    calls: Arc<Semaphore>,
    /// By their `spec`.
    questions: Mutex<HashMap<String, Arc<Question>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Question {
    fn is_good(&self) -> bool {
        self.since.elapsed() < KEEP_FOR && !matches!(*lock(&self.answer), Some(Err(_)))
    }
}

impl Authorizer {
    pub fn new(api: &Api) -> Self {
        let calls = Arc::new(Semaphore::new(MAX_CALLS_AT_ONCE));
        Self { api: api.clone(), runtime: Handle::current(), calls, questions: Mutex::default() }
    }

    pub fn authorize(&self, review: &AccessReview, patience: Patience<'_>) -> Option<Result<Doc, String>> {
        let question = self.ask(json!(review));
        let mut answer = lock(&question.answer);
        while answer.is_none() {
            answer = question.answered.wait_timeout(answer, patience()?).unwrap_or_else(PoisonError::into_inner).0;
        }
        answer.clone()
    }

    /// An error if Stile has no right to ask. An API server that is away says nothing about that.
    pub async fn check(&self) -> Result<(), String> {
        let spec = json!({"user": "system:anonymous", "nonResourceAttributes": {"verb": "get", "path": "/version"}});
        call(&self.api, spec).await.err().filter(Error::is_forbidden).map_or(Ok(()), |error| Err(explain(&error)))
    }

    fn ask(&self, spec: Value) -> Arc<Question> {
        let (key, mut questions) = (spec.to_string(), lock(&self.questions));
        if let Some(known) = questions.get(&key).filter(|known| known.is_good()) {
            return Arc::clone(known);
        }
        if questions.len() >= MAX_KEPT {
            questions.clear();
        }
        let question = Arc::new(Question { since: Instant::now(), answer: Mutex::default(), answered: Condvar::new() });
        questions.insert(key, Arc::clone(&question));
        let (api, calls, wanted) = (self.api.clone(), Arc::clone(&self.calls), Arc::downgrade(&question));
        self.runtime.spawn(async move {
            let _turn = calls.acquire().await;
            let Some(question) = wanted.upgrade() else { return };
            let answer = call(&api, spec).await.map_err(|error| explain(&error));
            *lock(&question.answer) = Some(answer);
            question.answered.notify_all();
        });
        question
    }
}

/// The review's `status`.
async fn call(api: &Api, spec: Value) -> Result<Doc, Error> {
    let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec});
    let answer = Doc::parse(api.create(COLLECTION, &review).await?).map_err(Error::new)?;
    let status = answer.root().get("status").map(|status| status.to_doc());
    status.ok_or_else(|| Error::new("the API server's answer has no status"))
}

fn explain(error: &Error) -> String {
    if error.is_forbidden() {
        return "Stile is forbidden to create subjectaccessreviews; set the chart's rbac.authorizer to true".into();
    }
    error.to_string()
}
