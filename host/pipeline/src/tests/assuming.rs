//! Policies that look up the kind that they judge, with a ledger in memory.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use futures::future::BoxFuture;
use stile_object::schema::Schemas;
use stile_object::{Query, WorkloadRef};

use super::*;

#[derive(Default)]
struct Memory {
    writes: Mutex<Vec<Assumed>>,
    ids: AtomicU64,
}

impl Ledger for Memory {
    fn api_version(&self) -> String {
        "v1".into()
    }

    fn is_namespaced(&self) -> bool {
        true
    }

    /// As on a replica that has heard of none.
    fn known(&self) -> Vec<Assumed> {
        Vec::new()
    }

    fn read(&self, _: Instant) -> BoxFuture<'_, Result<Vec<Assumed>, String>> {
        Box::pin(async { Ok(self.writes.lock().unwrap().clone()) })
    }

    fn enter(&self, id: u64, write: Arc<Write>, _: Instant) -> BoxFuture<'_, Result<Vec<Assumed>, String>> {
        Box::pin(async move {
            let earlier = self.writes.lock().unwrap().clone();
            let write = Arc::new(Write::from_json(write.to_json().as_bytes()).unwrap());
            self.writes.lock().unwrap().push(Assumed { id, write, since: Instant::now() });
            tokio::task::yield_now().await;
            Ok(earlier)
        })
    }

    fn withdraw(&self, id: u64) {
        self.writes.lock().unwrap().retain(|each| each.id != id);
    }

    fn new_id(&self) -> u64 {
        self.ids.fetch_add(1, Ordering::Relaxed)
    }
}

struct Cluster(FileContext, Arc<Memory>);

impl Context for Cluster {
    fn namespace(&self, name: &str) -> Option<Arc<Doc>> {
        self.0.namespace(name)
    }

    fn schemas(&self) -> Arc<Schemas> {
        self.0.schemas()
    }

    fn kind_of(&self, _: &str, _: &str) -> Option<String> {
        None
    }

    fn lookup(&self, query: &Query) -> Result<Vec<Arc<Doc>>, String> {
        self.0.lookup(query)
    }

    fn controller_of<'a>(
        &'a self,
        namespace: &'a str,
        object: &'a WorkloadRef,
        uid: &'a str,
    ) -> BoxFuture<'a, Option<Option<WorkloadRef>>> {
        self.0.controller_of(namespace, object, uid)
    }

    fn ledger(&self, _: &str, _: &str) -> Option<Arc<dyn Ledger>> {
        Some(Arc::clone(&self.1) as _)
    }
}

/// Whether a request is allowed, given the other objects of its kind.
type Rule = fn(&Request, &[Node<'_>]) -> bool;

struct LookingUp(Description, Vec<String>, Rule);

impl Policy for LookingUp {
    fn description(&self) -> &Description {
        &self.0
    }

    fn evaluate(&self, _: Hook, request: &Request, context: &Arc<dyn Context>) -> Evaluation {
        let all =
            context.lookup(&Query { kind: request.head.kind.clone(), fields: self.1.clone(), ..Query::default() });
        let all = all.unwrap();
        let others = all.iter().map(|each| each.root()).filter(|each| each.str_at("/metadata/name") != request.name());
        let fault = Finding { rule: "rule".into(), path: String::new(), message: "fault".into() };
        let violations = if self.2(request, &Vec::from_iter(others)) { Vec::new() } else { vec![fault] };
        Evaluation::Done(found(Findings { violations, ..Findings::default() }))
    }
}

fn cluster(stored: &[Value], fields: &[&str], rule: Rule, mut others: Vec<LoadedPolicy>) -> (Pipeline, Arc<Memory>) {
    let kinds = ["ConfigMap", "Secret"];
    let matching = json!({"kinds": kinds, "operations": ["CREATE", "UPDATE", "DELETE"]});
    let loaded = refuse_all("lookup", json!({"match": matching, "capabilities": {"lookup": kinds}}));
    let fields = fields.iter().map(|field| field.to_string()).collect();
    others.push(LoadedPolicy {
        policy: Arc::new(LookingUp(loaded.policy.description().clone(), fields, rule)),
        ..loaded
    });
    let (context, ledger) = (FileContext::default(), Arc::<Memory>::default());
    stored.iter().for_each(|object| context.store(Doc::from(object).root(), "team"));
    (Pipeline::new(others, ConfigSpec::default(), Arc::new(Cluster(context, Arc::clone(&ledger)))), ledger)
}

fn sized(name: &str, size: i64) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "size": size, "data": {"key": "private"}})
}

fn at_most_ten(request: &Request, others: &[Node<'_>]) -> bool {
    others.iter().chain([&request.subject()]).filter_map(|each| each.get("size")?.as_i64()).sum::<i64>() <= 10
}

async fn decided(pipeline: &Pipeline, request: Request) -> Vec<&'static str> {
    effects(&pipeline.review(&request, Phase::Validate, Some(Instant::now() + Duration::from_millis(400))).await)
}

fn shared(ledger: &Memory) -> String {
    ledger.writes.lock().unwrap().iter().map(|each| each.write.to_json()).collect()
}

#[tokio::test]
async fn a_write_is_not_denied_for_one_that_is_denied_itself() {
    let (pipeline, ledger) = cluster(&[], &["/size"], at_most_ten, Vec::new());
    let review = |name, size| {
        let (pipeline, request) = (&pipeline, create(&sized(name, size)));
        async move { pipeline.review(&request, Phase::Validate, None).await.allowed() }
    };
    assert_eq!(tokio::join!(biased; review("first", 6), review("large", 6), review("small", 4)), (true, false, true));
    assert!(!shared(&ledger).contains("large") && !shared(&ledger).contains("private"));
}

#[tokio::test]
async fn a_write_must_fit_whichever_pending_updates_are_stored() {
    let (pipeline, _) = cluster(&[sized("a", 2), sized("b", 5)], &["/size"], at_most_ten, Vec::new());
    assert_eq!(decided(&pipeline, update(&sized("a", 2), &sized("a", 5))).await, [""; 0]);
    assert_eq!(decided(&pipeline, update(&sized("b", 5), &sized("b", 2))).await, [""; 0]);
    // It would fit if both were stored, or neither.
    assert_eq!(decided(&pipeline, create(&sized("c", 3))).await, ["denied"]);
    assert_eq!(decided(&pipeline, create(&sized("c", 0))).await, [""; 0]);
}

#[tokio::test]
async fn two_deletions_cannot_both_count_on_the_other_object() {
    let (pipeline, _) = cluster(&[sized("a", 1), sized("b", 1)], &[], |_, others| !others.is_empty(), Vec::new());
    let deletion = |name| {
        let kind = json!({"version": "v1", "kind": "ConfigMap"});
        let request = json!({"operation": "DELETE", "kind": kind, "namespace": "team", "oldObject": sized(name, 1)});
        Request::read(Doc::from(request).root()).unwrap()
    };
    assert_eq!(decided(&pipeline, deletion("a")).await, [""; 0]);
    assert_eq!(decided(&pipeline, deletion("b")).await, ["denied"]);
}

#[tokio::test]
async fn what_cannot_be_shared_is_waited_for() {
    let secret = |name| with(&sized(name, 1), "/kind", json!("Secret"));
    let large = |name| with(&sized(name, 1), "/data/key", json!("private".repeat(10_000)));
    for fields in [&[][..], &["/data/key"], &["/*/key"]] {
        for [first, second] in [["a", "b"].map(secret), ["a", "b"].map(large)] {
            let (pipeline, ledger) = cluster(&[], fields, |_, _| true, Vec::new());
            assert_eq!(decided(&pipeline, create(&first)).await, [""; 0]);
            assert!(!shared(&ledger).contains("private"));
            let second = create(&second);
            let decision = pipeline.review(&second, Phase::Validate, None);
            let stored = async { ledger.withdraw(0) };
            let (decision, ()) = tokio::join!(biased; decision, stored);
            assert!(decision.allowed());
        }
    }
    let (pipeline, _) = cluster(&[], &[], |_, _| true, Vec::new());
    assert_eq!(decided(&pipeline, create(&secret("a"))).await, [""; 0]);
    assert_eq!(decided(&pipeline, create(&secret("b"))).await, ["denied"]);
}

#[tokio::test]
async fn only_an_allowed_write_that_is_being_validated_is_assumed() {
    let other = validator("other", json!({"match": {"kinds": ["ConfigMap"]}}), |object| {
        Vec::from_iter((object.str_at("/metadata/name") == Some("bad")).then(String::new))
    });
    let (pipeline, ledger) = cluster(&[sized("old", 1)], &["/size"], at_most_ten, vec![other]);
    assert_eq!(decided(&pipeline, create(&sized("bad", 1))).await, ["denied"]);
    assert_eq!(decided(&pipeline, update(&sized("old", 1), &sized("old", 1))).await, [""; 0]);
    for phase in [Phase::Mutate, Phase::Both, Phase::Stored] {
        assert!(pipeline.review(&create(&sized("good", 1)), phase, None).await.allowed());
    }
    assert_eq!(ledger.ids.load(Ordering::Relaxed), 0);

    // With nothing else in the ledger, no policy runs twice.
    assert_eq!(pipeline.review(&create(&sized("good", 1)), Phase::Validate, None).await.runs.len(), 2);
    assert!(shared(&ledger).contains("good"));
}
