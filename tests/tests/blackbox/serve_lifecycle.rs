//! How `stile serve` starts and stops.

use std::net::{TcpListener, TcpStream};

use rustix::fs::{CWD, Mode, mkfifoat};
use serde_json::json;
use stile_tests::objects::{builtin, create, documents, pod, privileged_pod};
use stile_tests::{Certificate, Server, Workspace, assert_mentions, stile, wait_until};

use crate::serve_support::RawClient;

/// A server that cannot load its policies until someone writes them to the pipe `policies.yaml`.
fn still_loading(workspace: &Workspace) -> Server {
    let pipe = workspace.path("policies.yaml");
    mkfifoat(CWD, &pipe, Mode::RWXU).unwrap();
    Server::builder().args(["-c".into(), pipe]).listen()
}

#[test]
fn it_is_alive_at_once_and_ready_only_with_its_policies() {
    let workspace = Workspace::new();
    let mut server = still_loading(&workspace);
    let review = create(&privileged_pod("web"));
    assert_eq!(server.get("/healthz").status(), 200);
    assert_eq!(server.get("/metrics").status(), 200);
    assert_eq!(server.get("/readyz").status(), 503);
    assert_eq!(server.post("/validate", review.to_string()).status(), 503);

    workspace.write("policies.yaml", documents([&builtin("baseline", "pod-security", json!({"level": "baseline"}))]));
    server.wait_until_ready();
    server.validate(&review).expect_denied(&["privileged"]);
}

#[test]
fn it_stops_without_waiting_for_its_policies() {
    let workspace = Workspace::new();
    let mut server = still_loading(&workspace);
    server.process.terminate();
    assert!(server.process.wait_for_exit().success());
}

#[test]
fn a_review_under_way_is_answered_before_it_exits() {
    let mut server = Server::builder().start();
    let body = create(&pod("web")).to_string();
    let (mut busy, mut idle) = (RawClient::connect(&server), RawClient::connect(&server));
    let head = "POST /validate?timeout=30s HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue";
    assert_eq!(busy.send(format!("{head}\r\nContent-Length: {}\r\n\r\n", body.len())).response().status, 100);

    server.process.terminate();
    wait_until("the socket to close", || TcpStream::connect(server.address).is_err());
    idle.expect_closed();
    let response = busy.send(body).response();
    assert_mentions(&response.body, &[r#""allowed":true"#]);
    assert_mentions(&response.headers, &["connection: close"]);
    assert!(server.process.wait_for_exit().success());
}

#[test]
fn during_the_shutdown_delay_it_serves_but_sends_clients_elsewhere() {
    let mut server = Server::builder().args(["--shutdown-delay", "1h"]).start();
    let review = create(&pod("web"));
    let http2 = Certificate::client_builder(&server.certificate.pem).build().unwrap();
    let over_http2 = || http2.post(server.url("/validate")).json(&review).send().unwrap().status();
    let mut kept_alive = RawClient::connect(&server);
    assert!(!kept_alive.post("/validate", &review).headers.contains("connection: close"));
    assert_eq!(over_http2(), 200);

    server.process.terminate();
    wait_until("/readyz to fail", || server.get("/readyz").status() == 503);
    assert_eq!(server.get("/healthz").status(), 200);
    let response = kept_alive.post("/validate", &review);
    assert_eq!(response.status, 200);
    assert_mentions(&response.headers, &["connection: close"]);
    kept_alive.expect_closed();
    server.validate(&review).expect_allowed();
    assert_eq!(over_http2(), 200);

    server.process.terminate();
    assert!(server.process.wait_for_exit().success());
    assert_mentions(&server.log(), &["second signal"]);
}

#[test]
fn it_exits_by_itself_after_the_delay_with_an_http2_client_connected() {
    let mut server = Server::builder().args(["--shutdown-delay", "200ms"]).start();
    let http2 = Certificate::client_builder(&server.certificate.pem).build().unwrap();
    assert_eq!(http2.get(server.url("/readyz")).send().unwrap().status(), 200);
    server.process.terminate();
    assert!(server.process.wait_for_exit().success());
    assert!(!server.log().contains("still open"));
}

#[test]
fn what_keeps_it_from_starting_is_named() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    let cases: [(&[&str], &str); 5] = [
        (&["--listen", &taken], &format!("cannot listen on {taken}")),
        (&["--listen", "8443"], "such as 127.0.0.1:8443"),
        (&["--listen", "127.0.0.1:0", "--tls-cert", "tls.crt"], "--tls-key"),
        (&["--listen", "127.0.0.1:0", "--shutdown-delay", "soon"], "--shutdown-delay"),
        (&["--listen", "127.0.0.1:0", "-c", "missing.yaml"], "missing.yaml"),
    ];
    for (args, cause) in cases {
        assert_mentions(&stile(&["serve"]).args(args).run().expect_code(2).stderr, &[cause]);
    }
}
