//! The traces of `stile serve`.

use std::net::TcpListener;

use serde_json::json;
use stile_tests::objects::{builtin, create, pod, privileged_pod};
use stile_tests::{Server, ServerBuilder, Workspace, assert_mentions, wait_for};

use crate::serve_collector::Collector;

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const TRACE: &str = "0123456789abcdef0123456789abcdef";
const PARENT: &str = "00112233445566aa";

fn server() -> ServerBuilder {
    Server::builder().config(&builtin("baseline", "pod-security", json!({})).to_string()).env("NO_PROXY", "*")
}

fn validate_under(server: &Server, traceparent: &str) {
    let request = server.client.post(server.url("/validate")).header("traceparent", traceparent);
    assert_eq!(request.json(&create(&privileged_pod("confidential"))).send().unwrap().status(), 200);
}

/// On its way out, it sends the spans that it still has.
fn stop(mut server: Server) {
    server.process.terminate();
    assert!(server.process.wait_for_exit().success());
}

#[test]
fn a_review_joins_the_callers_trace_with_a_child_for_each_policy_and_nothing_of_the_object() {
    let collector = Collector::start();
    let server = server().env(ENDPOINT, &collector.url).env("OTEL_EXPORTER_OTLP_HEADERS", "x-tenant=shop");
    // As in an image without a trust store.
    let server = server.env("SSL_CERT_FILE", "absent").env("SSL_CERT_DIR", "absent").start();
    validate_under(&server, &format!("00-{TRACE}-{PARENT}-01"));
    validate_under(&server, &format!("00-{TRACE}-{PARENT}-00"));
    stop(server);

    let spans = collector.spans();
    let [run, review] = &spans[..] else { panic!("expected the spans of one review: {spans:#?}") };
    assert_eq!(
        [&review.name, &review.service, &review.trace, &review.parent],
        ["POST /validate", "stile", TRACE, PARENT]
    );
    let expected = json!({
        "stile.kind": "Pod", "stile.operation": "CREATE", "k8s.namespace.name": "default", "stile.outcome": "denied",
    });
    assert_eq!(json!(review.attributes), expected);
    assert_eq!([&run.name, &run.trace, &run.parent], ["validate baseline", TRACE, &review.id]);
    assert_eq!(json!(run.attributes), json!({"stile.policy": "baseline", "stile.hook": "validate"}));
    assert!([review.start, run.start, run.end, review.end].is_sorted(), "{spans:#?}");
    for export in collector.exports() {
        assert_mentions(&export.head, &["POST /v1/traces ", "application/x-protobuf", "x-tenant: shop"]);
        assert!(!String::from_utf8_lossy(&export.body).contains("confidential"));
    }
}

#[test]
fn without_a_usable_parent_a_review_starts_a_trace_even_if_it_is_refused() {
    let collector = Collector::start();
    let server = server().env("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", format!("{}/own", collector.url));
    let server = server.env("OTEL_SERVICE_NAME", "gate").start();
    validate_under(&server, "nonsense");
    assert_eq!(server.post("/mutate", "{").status(), 400);
    stop(server);

    let spans = collector.spans();
    let roots = spans.iter().filter(|span| span.parent.is_empty());
    let roots: Vec<_> = roots.map(|span| [&span.service, &span.name, &span.attributes["stile.outcome"]]).collect();
    assert_eq!(roots, [["gate", "POST /validate", "denied"], ["gate", "POST /mutate", "invalid"]]);
    assert_mentions(&collector.exports()[0].head, &["POST /own "]);
}

#[test]
fn the_standard_variables_turn_it_off() {
    let collector = Collector::start();
    for (name, value) in
        [("OTEL_TRACES_SAMPLER", "always_off"), ("OTEL_TRACES_EXPORTER", "none"), ("OTEL_SDK_DISABLED", "true")]
    {
        let server = server().env(ENDPOINT, &collector.url).env(name, value).start();
        server.validate(&create(&pod("web"))).expect_allowed();
        stop(server);
        assert!(collector.spans().is_empty(), "{name}");
    }
}

#[test]
fn a_collector_that_never_answers_holds_up_neither_reviews_nor_the_exit() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    silent.set_nonblocking(true).unwrap();
    let server = server().env(ENDPOINT, format!("http://{}", silent.local_addr().unwrap()));
    // The first export outlasts the test, and the queue behind it overflows.
    let server = server.env("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000").env("OTEL_BSP_MAX_QUEUE_SIZE", "2").start();
    let review = || _ = server.validate(&create(&pod("web"))).expect_allowed();
    review();
    let _export = wait_for("an export", || silent.accept().map_err(|error| error.to_string()));
    (0..20).for_each(|_| review());
    stop(server);
}

#[test]
fn a_protocol_or_an_endpoint_that_cannot_work_stops_the_server() {
    let (workspace, collector) = (Workspace::new(), Collector::start());
    for (name, value, expected) in [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "only as http/protobuf"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/json", "only as http/protobuf"),
        (ENDPOINT, collector.url.trim_start_matches("http://"), "not an http:// or https:// URL"),
    ] {
        let serve = workspace.stile(&["serve", "--listen", "127.0.0.1:0"]).env(ENDPOINT, &collector.url);
        assert_mentions(&serve.env(name, value).run().expect_code(2).stderr, &[name, expected]);
    }
}
