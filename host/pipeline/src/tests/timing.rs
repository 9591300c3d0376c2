use std::time::Instant;

use tokio::sync::Barrier;

use super::*;

#[tokio::test]
async fn every_validator_is_running_before_any_must_end() {
    let barrier = Arc::new(Barrier::new(3));
    let waiting = |name| {
        let barrier = Arc::clone(&barrier);
        policy(name, "validate", json!({}), move |_| {
            let barrier = Arc::clone(&barrier);
            let task = tokio::spawn(async move { barrier.wait().await });
            Evaluation::Running(Box::pin(async { task.await.map(|_| found(Findings::default())).unwrap() }))
        })
    };
    let deadline = Instant::now() + Duration::from_secs(30);
    let decision =
        pipeline(["a", "b", "c"].map(waiting).into()).review(&create(&pod("a")), Phase::Validate, Some(deadline)).await;
    assert_eq!((decision.runs.len(), decision.errors.len()), (3, 0));
}

#[tokio::test]
async fn a_stuck_warn_mutator_leaves_time_for_those_that_enforce() {
    let stuck =
        policy("a", "mutate", json!({"mode": "warn"}), |_| Evaluation::Running(Box::pin(std::future::pending())));
    let deadline = Instant::now() + Duration::from_secs(2);
    let decision =
        pipeline(vec![stuck, sidecar_in_front("s")]).review(&create(&pod("a")), Phase::Mutate, Some(deadline)).await;
    assert_eq!((decision.errors[0].kind, effects(&decision)), (FailureKind::Deadline, vec!["warned"]));
    assert_eq!(decision.patch.len(), 1);
}

#[test]
fn a_workload_with_many_templates_can_be_dropped_half_way() {
    let job = json!({"template": {"spec": {"template": {"spec": pod("a")["spec"]}}}});
    let set = json!({"apiVersion": "jobset.x-k8s.io/v1alpha2", "kind": "JobSet", "metadata": {"name": "train"},
        "spec": {"replicatedJobs": vec![job; 100]}});
    let (pipeline, request) = (pipeline(vec![refuse_all("all", json!({}))]), create(&set));
    let review = || pipeline.review(&request, Phase::Validate, None);
    assert!(futures::FutureExt::now_or_never(review()).is_none());
    assert_eq!(futures::executor::block_on(review()).runs.len(), 100);
}
