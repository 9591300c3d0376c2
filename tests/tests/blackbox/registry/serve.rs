//! `stile serve` while its modules' registry is slow or down.

use serde_json::{Value, json};
use stile_tests::objects::{builtin, create, pod, privileged_pod, with_spec};
use stile_tests::registry_mock::{Behaviour, MockRegistry};
use stile_tests::{Server, assert_mentions, hostile, wait_until};

use super::user::{User, VERDICT, empty_registry, remote_policy};

fn baseline() -> Value {
    builtin("baseline", "pod-security", json!({"level": "baseline"}))
}

fn status_for(server: &Server, name: &str) -> u16 {
    server.post("/admit", create(&pod(name)).to_string()).status().as_u16()
}

#[track_caller]
fn assert_serves_others(server: &Server) {
    server.admit(&create(&pod("bystander"))).expect_allowed();
    server.admit(&create(&privileged_pod("bystander"))).expect_denied(&["baseline", "privileged"]);
}

#[test]
fn a_server_restarts_from_its_cache_while_the_registry_is_down() {
    let (mut registry, user, reference) = empty_registry();
    user.push(&reference);
    let start = || {
        let server = user.server(&[remote_policy(&reference)]).start();
        server.admit(&create(&pod("victim"))).expect_denied(&["remote", VERDICT]);
        server
    };
    drop(start());
    registry.stop();
    assert_mentions(&start().log(), &["cached copy"]);
    user.assert_sound_cache();
}

#[test]
fn a_stalled_pull_holds_up_only_the_reviews_that_it_may_block() {
    let (mock, user) = (MockRegistry::start(hostile::MODULE, Behaviour::StallsBlob), User::new());
    let mut server = user.server(&[remote_policy(&mock.reference()), baseline()]).listen();
    wait_until("the pull to stall", || mock.requests_for("/blobs/") > 0);
    wait_until("the built-in to load", || status_for(&server, "bystander") == 200);
    assert_serves_others(&server);
    assert_eq!(status_for(&server, "victim"), 503);
    assert_eq!(server.get("/readyz").status(), 503);
    assert_eq!(server.get("/healthz").status(), 200);

    mock.behave(Behaviour::Healthy);
    server.wait_until_ready();
    server.admit(&create(&pod("victim"))).expect_denied(&["remote", VERDICT]);
    user.assert_sound_cache();
}

#[test]
fn a_failed_pull_follows_on_error_until_it_succeeds_in_the_background() {
    for (on_error, allowed) in [("deny", false), ("allow", true)] {
        let (mock, user) = (MockRegistry::start(hostile::MODULE, Behaviour::Fails(503)), User::new());
        let policy = with_spec(remote_policy(&mock.reference()), json!({"onError": on_error}));
        let server = user.server(&[policy, baseline()]).start();
        let answer = server.admit(&create(&pod("victim")));
        assert_eq!(answer.allowed, allowed, "{}", answer.response);
        assert_mentions(&answer.response.to_string(), &["remote", "answered 503"]);
        assert_mentions(&server.log(), &[&mock.reference(), "answered 503"]);
        assert_serves_others(&server);

        mock.behave(Behaviour::Healthy);
        wait_until("the module to load", || server.admit(&create(&pod("victim"))).message.contains(VERDICT));
        user.assert_sound_cache();
    }
}
