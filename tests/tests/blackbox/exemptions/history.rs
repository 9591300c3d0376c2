//! A grant comes back only to the workload that has held it.

use stile_tests::objects::pod;

use super::*;

fn start() -> Server {
    server(&[baseline(), for_ana(json!({}))]).start()
}

fn version(workload: &Value, number: u32) -> Value {
    with_template(workload, json!({"metadata": {"annotations": {"version": number.to_string()}}}))
}

/// `workload` with the template of `revision`, as after `kubectl rollout undo`.
fn undone(workload: &Value, revision: &Value) -> Value {
    let mut undone = workload.clone();
    undone["spec"]["template"] = revision["spec"]["template"].clone();
    undone
}

fn with_history(workload: &Value, history: Value) -> Value {
    merged(workload.clone(), json!({"metadata": {"annotations": {HISTORY: history}}}))
}

#[test]
fn anyone_may_go_back_and_forth_between_a_workloads_own_revisions() {
    let server = start();
    let mut revisions = vec![creates(&server, "ana", &agent("Deployment")).expect_allowed().object];
    for number in 0..3 {
        // From the file, which has neither the grant nor the history.
        let next = updates(&server, "ana", &revisions[revisions.len() - 1], &version(&agent("Deployment"), number));
        revisions.push(next.expect_allowed().object);
    }
    let harmless = workload("Deployment", &pod("agent"));
    let mut stored = updates(&server, "bob", &revisions[3], &harmless).expect_allowed().object;
    assert_eq!(grant_at(&stored, TEMPLATE), None);
    for index in [0, 3, 1, 0, 2] {
        stored = updates(&server, "bob", &stored, &undone(&stored, &revisions[index])).expect_allowed().object;
        assert_eq!(stored["spec"], revisions[index]["spec"]);
        updates(&server, "bob", &stored, &restarted(&stored)).expect_unchanged();
    }
}

#[test]
fn a_deleted_workloads_grants_are_worth_nothing_on_another_of_its_name() {
    let server = start();
    for kind in ["Deployment", "DaemonSet", "StatefulSet", "ReplicationController", "ReplicaSet"] {
        let first = creates(&server, "ana", &agent(kind)).expect_allowed().object;
        let second = updates(&server, "ana", &first, &version(&first, 2)).expect_allowed().object;
        let his = undone(&second, &workload(kind, &pod("agent")));
        let hers = version(&second, 3);
        for (user, successor) in [("bob", his), ("ana", hers)] {
            let stored = creates(&server, user, &successor).expect_allowed().object;
            for replay in [first.clone(), second.clone(), undone(&stored, &first)] {
                updates(&server, "bob", &stored, &replay).expect_denied(&["privileged"]);
                for user in ["bob", DEPLOYMENTS] {
                    server.validate(&by(user, update(&stored, &replay))).expect_denied(&["another workload of this"]);
                }
            }
        }
    }
}

#[test]
fn a_deleted_jobs_grant_cannot_be_added_to_a_suspended_one() {
    let server = start();
    let suspended = merged(agent("Job"), json!({"spec": {"suspend": true}}));
    let hers = creates(&server, "ana", &suspended).expect_allowed().object;
    updates(&server, "bob", &suspended, &hers).expect_denied(&["another workload of this"]);
}

#[test]
fn only_stile_writes_the_history() {
    let server = start();
    let hers = creates(&server, "ana", &agent("Deployment")).expect_allowed().object;
    let his = workload("Deployment", &pod("agent"));
    let copied = hers["metadata"]["annotations"][HISTORY].clone();
    let removal = (hers.clone(), with_history(&hers, Value::Null));
    let forgeries = [copied, json!("*")].map(|history| (his.clone(), with_history(&his, history)));
    for (_, forged) in &forgeries {
        assert!(creates(&server, "bob", forged).expect_allowed().object["metadata"]["annotations"][HISTORY].is_null());
        server.validate(&by("bob", create(forged))).expect_denied(&[HISTORY]);
    }
    for (old, new) in forgeries.iter().chain([&removal]) {
        for user in ["bob", "ana", DEPLOYMENTS] {
            let stored = updates(&server, user, old, new).expect_allowed().object;
            assert_eq!(stored["metadata"]["annotations"][HISTORY], old["metadata"]["annotations"][HISTORY]);
            let review = by(user, update(old, new));
            server.validate(&review).expect_denied(&[HISTORY]);
            server.validate(&with_request(review, json!({"subResource": "status"}))).expect_denied(&[HISTORY]);
        }
    }
}
