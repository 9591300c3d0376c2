//! `stile serve` with clients that send too much, too slowly, or at once.

mod slow_clients;

use serde_json::json;
use stile_tests::objects::{builtin, create, merged, pod, with_spec};
use stile_tests::{Certificate, Server, assert_mentions, hostile, wait_until};

use crate::serve_support::{RawClient, connect_without_tls, expect_closed, metric, requests};

const LIMIT: usize = 32 << 20;

#[test]
fn a_review_at_the_limit_is_judged() {
    let server = Server::builder().start();
    let mut body = create(&pod("web")).to_string();
    body.push_str(&" ".repeat(LIMIT - body.len()));
    assert_mentions(&server.post("/validate?timeout=30s", body).text().unwrap(), &[r#""allowed":true"#]);
}

#[test]
fn a_larger_one_is_refused_before_its_body_is_sent() {
    let server = Server::builder().start();
    let response = RawClient::connect(&server).announce("/validate", LIMIT + 1).response();
    assert_eq!(response.status, 413);
    assert_mentions(&response.body, &["limit of 32 MiB"]);
}

#[test]
fn a_stream_is_refused_as_it_passes_the_limit() {
    let server = Server::builder().start();
    let mut client = RawClient::connect(&server);
    client.send("POST /admit?timeout=30s HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n");
    let response = client.send(format!("{:x}\r\n", LIMIT * 2)).send(vec![b' '; LIMIT + 1]).response();
    assert_eq!(response.status, 413);
    assert_mentions(&response.body, &["limit of 32 MiB"]);
}

#[test]
fn a_client_that_sends_it_all_anyway_hears_why_on_both_http_versions() {
    let server = Server::builder().start();
    for client in [server.client.clone(), Certificate::client_builder(&server.certificate.pem).build().unwrap()] {
        let response = client.post(server.url("/validate")).body(vec![b' '; LIMIT + 1]).send().unwrap();
        assert_eq!(response.status(), 413);
        assert_mentions(&response.text().unwrap(), &["limit of 32 MiB"]);
    }
}

#[test]
fn large_reviews_past_the_memory_bound_are_shed_while_small_ones_and_probes_are_served() {
    let server = Server::builder().start();
    let almost_all = vec![b' '; LIMIT - 1];
    let mut clients = [(); 4].map(|()| RawClient::connect(&server));
    for client in &mut clients {
        client.announce("/admit?timeout=30s", LIMIT).send(&almost_all);
    }
    wait_until("a review to be shed", || requests(&server, "admit", "shed") >= 1.0);
    server.validate(&create(&pod("web"))).expect_allowed();
    assert_eq!(server.get("/readyz").status(), 200);

    let responses = clients.map(|mut client| client.send(" ").response());
    let shed = responses.iter().find(|response| response.status == 429).expect("a 429");
    assert_mentions(&shed.headers, &["retry-after: 1"]);
    assert_mentions(&shed.body, &["overloaded", "128 MiB"]);
    let large = merged(pod("web"), json!({"metadata": {"annotations": {"long": "x".repeat(1 << 20)}}}));
    server.validate(&create(&large)).expect_allowed();
}

#[test]
fn a_body_that_stalls_is_refused_within_the_timeout() {
    let server = Server::builder().start();
    let response = RawClient::connect(&server).announce("/validate?timeout=1s", 100).send("{").response();
    assert_eq!(response.status, 408);
}

#[test]
fn a_stalled_handshake_or_header_is_cut_off_and_an_idle_connection_is_not() {
    let server = Server::builder().start();
    let review = create(&pod("web"));
    let (mut idle, mut unused) = (RawClient::connect(&server), RawClient::connect(&server));
    assert_eq!(idle.post("/validate", &review).status, 200);
    let mut silent = connect_without_tls(&server);
    RawClient::connect(&server).send("POST /validate HTTP/1.1\r\nHost: loc").expect_closed();
    expect_closed(&mut silent);
    assert_eq!(idle.post("/validate", &review).status, 200);
    assert_eq!(unused.post("/validate", &review).status, 200);
}

/// A server on which a Pod called `stuck` takes as long as the request allows.
fn with_endless_policy() -> Server {
    let endless = hostile::policy_for("stuck", "endless", "validate", "loop");
    hostile::server(&[with_spec(endless, json!({"limits": {"time": "30s"}}))]).start()
}

#[test]
fn a_policy_is_cut_off_for_the_answer_to_come_within_the_timeout() {
    let answer = with_endless_policy().review("/validate?timeout=1s", &create(&pod("stuck")));
    answer.expect_denied(&["policy endless failed", "request's timeout"]);
}

#[test]
fn a_flood_on_a_policy_that_loops_is_shed_and_leaves_that_policy_to_other_requests() {
    let rule = "object.metadata.name != 'stuck' || cel.bind(l, lists.range(999), l.all(a, l.all(b, l.all(c, l.all(d, true)))))";
    let endless = builtin("endless", "cel", json!({"validations": [{"expression": rule}]}));
    let server = Server::start(&with_spec(endless, json!({"limits": {"time": "30s"}})).to_string());
    let body = create(&pod("stuck")).to_string();
    let mut clients: Vec<RawClient> = (0..144).map(|_| RawClient::connect(&server)).collect();
    let (in_flight, shed) = (|| metric(&server, "stile_requests_in_flight"), || requests(&server, "validate", "shed"));
    // A few at a time, so that they wait for the policy and not for a processor.
    for (batch, count) in clients.chunks_mut(16).zip(1..) {
        batch.iter_mut().for_each(|client| _ = client.announce("/validate?timeout=30s", body.len()).send(&body));
        wait_until("the reviews to start", || in_flight().unwrap() + shed() >= f64::from(16 * count));
    }
    wait_until("the last to be shed", || shed() >= 16.0);

    clients.truncate(16);
    wait_until("most to end", || in_flight() <= Some(16.0));
    // So large that it needs one of the policy's threads.
    let large = merged(pod("web"), json!({"metadata": {"annotations": {"long": "x".repeat(300 << 10)}}}));
    server.validate(&create(&large)).expect_allowed();
}

#[test]
fn a_review_ends_when_its_client_goes_away() {
    let server = with_endless_policy();
    let body = create(&pod("stuck")).to_string();
    let in_flight = |reviews| metric(&server, "stile_requests_in_flight") == Some(reviews);
    let mut client = RawClient::connect(&server);
    client.announce("/validate?timeout=30s", body.len()).send(&body);
    wait_until("the review to start", || in_flight(1.0));
    drop(client);
    wait_until("the review to end", || in_flight(0.0));

    let http2 = Certificate::client_builder(&server.certificate.pem).build().unwrap();
    assert_eq!(http2.get(server.url("/healthz")).send().unwrap().status(), 200);
    let impatient = http2.post(server.url("/validate?timeout=30s")).timeout(std::time::Duration::from_secs(2));
    assert!(impatient.body(body).send().unwrap_err().is_timeout());
    wait_until("both to be counted", || requests(&server, "validate", "abandoned") == 2.0);
    assert_eq!(requests(&server, "validate", "denied"), 0.0);
}
