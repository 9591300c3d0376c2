//! Clients that stall, or do not read, cost others nothing.

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;
use stile_tests::objects::{create, merged, pod, privileged_pod, with_request};
use stile_tests::{Server, assert_mentions, wait_until};

use super::LIMIT;
use crate::serve_support::{RawClient, requests};

const UNREAD: &str = "does not read its answers";

/// Enough connections, each with all the streams that it may have, to pass the server's budgets. They send headers
/// alone, and give the server no window in which to send a body.
fn open_streams(server: &Server, method: &str, path: &str) -> Vec<RawClient> {
    const HEADERS: u8 = 1;
    const SETTINGS: u8 = 4;
    const END_HEADERS: u8 = 4;
    const NO_INITIAL_WINDOW: [u8; 6] = [0, 4, 0, 0, 0, 0];
    let frame = |kind: u8, flags: u8, stream: u32, payload: &[u8]| {
        [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
    };
    let literal = |(name, value): (&str, &str)| {
        [&[0, name.len() as u8], name.as_bytes(), &[value.len() as u8], value.as_bytes()].concat()
    };
    let fields = [(":method", method), (":scheme", "https"), (":authority", "localhost"), (":path", path)];
    let (fields, flags) = (fields.map(literal).concat(), END_HEADERS | u8::from(method == "GET"));
    let mut bytes = [&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], &frame(SETTINGS, 0, 0, &NO_INITIAL_WINDOW)].concat();
    bytes.extend((0..250).flat_map(|number| frame(HEADERS, flags, 2 * number + 1, &fields)));
    let mut clients: Vec<RawClient> = (0..66).map(|_| RawClient::offering(server, &["h2"])).collect();
    clients.iter_mut().for_each(|client| _ = client.send(&bytes));
    clients
}

#[test]
fn streams_that_send_no_body_make_room_for_a_review() {
    let server = Server::builder().start();
    let _clients = open_streams(&server, "POST", "/mutate?timeout=30s");
    wait_until("the budget to be full", || requests(&server, "mutate", "shed") >= 1.0);
    server.validate(&create(&privileged_pod("web"))).expect_denied(&["privileged"]);
}

#[test]
fn bodies_that_stall_make_room_for_a_large_review() {
    let server = Server::builder().start();
    let mut clients = [(); 3].map(|()| RawClient::connect(&server));
    for client in &mut clients {
        client.announce("/mutate?timeout=30s", LIMIT).send(vec![b' '; LIMIT - 1]);
    }
    std::thread::sleep(std::time::Duration::from_secs(1));
    let large = merged(pod("web"), json!({"metadata": {"annotations": {"long": "x".repeat(1 << 20)}}}));
    server.validate(&create(&large)).expect_allowed();
    let oldest = clients[0].response();
    assert_eq!(oldest.status, 429);
    assert_mentions(&oldest.body, &["slow to arrive"]);
}

#[test]
fn bodies_that_stall_give_up_their_connections_when_those_are_scarce() {
    let server = Server::builder().start();
    let open = std::fs::read_dir(format!("/proc/{}/fd", server.process.id())).unwrap().count() as u64;
    let limit = Rlimit { current: Some(open + 8), maximum: Some(open + 8) };
    prlimit(Pid::from_raw(server.process.id() as i32), Resource::Nofile, limit).unwrap();
    let stall = |_| {
        let mut client = RawClient::connect(&server);
        client.announce("/validate?timeout=30s", 100);
        client
    };
    let mut clients: Vec<RawClient> = (0..12).map(stall).collect();
    assert_eq!(clients[0].response().status, 429);
}

#[test]
fn past_the_budget_the_oldest_unread_answer_loses_its_connection() {
    let server = Server::builder().start();
    let body = with_request(create(&pod("web")), json!({"uid": "u".repeat(22 << 20)})).to_string();
    let mut clients = [(); 3].map(|()| RawClient::connect(&server));
    for (client, count) in clients.iter_mut().zip(1..) {
        assert!(!server.log().contains(UNREAD));
        client.announce("/validate?timeout=30s", body.len()).send(&body);
        wait_until("the answer", || requests(&server, "validate", "allowed") == f64::from(count));
    }
    wait_until("a warning", || server.log().contains(UNREAD));
    server.validate(&create(&privileged_pod("web"))).expect_denied(&["privileged"]);
    assert!(clients[0].read_until_closed() < 22 << 20);
    assert_mentions(&clients[1].response().body, &[r#""allowed":true"#]);
}

#[test]
fn small_unread_responses_are_bounded_too() {
    let server = Server::builder().start();
    let _clients = open_streams(&server, "GET", "/healthz");
    wait_until("a warning", || server.log().contains(UNREAD));
    server.validate(&create(&privileged_pod("web"))).expect_denied(&["privileged"]);
}
