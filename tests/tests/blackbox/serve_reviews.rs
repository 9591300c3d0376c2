//! What `stile serve` answers, logs and counts.

use reqwest::Version;
use serde_json::{Value, json};
use stile_tests::objects::{
    builtin, container, create, documents, merged, pod, privileged_pod, with_request, with_spec,
};
use stile_tests::{Answer, Certificate, Server, assert_mentions};

use crate::serve_support::{metric, requests};

fn baseline(mode: &str) -> Value {
    with_spec(builtin("baseline", "pod-security", json!({"level": "baseline"})), json!({"mode": mode}))
}

fn sidecar() -> Value {
    builtin("sidecar", "inject-sidecar", json!({"containers": [container("proxy", "registry.example.com/proxy:1")]}))
}

fn crowded_pod(containers: usize) -> Value {
    let privileged =
        |index| json!({"name": format!("c{index}"), "image": "a", "securityContext": {"privileged": true}});
    with_spec(pod("web"), json!({"containers": (0..containers).map(privileged).collect::<Vec<_>>()}))
}

#[test]
fn both_http_versions_are_negotiated_and_give_the_same_answer() {
    let server = Server::builder().start();
    let annotations = json!({"metadata": {"annotations": {"long": "x".repeat(3 << 20)}}});
    let review = create(&merged(privileged_pod("web"), annotations));
    let negotiating = Certificate::client_builder(&server.certificate.pem).build().unwrap();
    let answers = [(&server.client, Version::HTTP_11), (&negotiating, Version::HTTP_2)].map(|(client, version)| {
        let response = client.post(server.url("/validate?timeout=30s")).json(&review).send().unwrap();
        assert_eq!(response.version(), version);
        assert_eq!(response.headers()["content-type"], "application/json");
        Answer::to(&review, &response.json().unwrap()).expect_denied(&["privileged"]).response
    });
    assert_eq!(answers[0], answers[1]);
}

#[test]
fn a_patch_comes_only_with_an_allowed_mutation() {
    let server = Server::start(&documents([&baseline("enforce"), &sidecar()]));
    let (good, bad) = (create(&pod("web")), create(&privileged_pod("web")));
    assert_eq!(server.mutate(&bad).expect_allowed().patched_paths(), ["/spec/containers/1"]);
    assert_eq!(server.admit(&good).expect_allowed().patched_paths(), ["/spec/containers/1"]);
    server.validate(&good).expect_unchanged();
    let denied = server.admit(&bad).expect_denied(&["privileged"]).response;
    assert_eq!((denied.get("patch"), &denied["status"]["code"]), (None, &json!(403)));
}

#[test]
fn a_denial_names_the_object_policy_rule_and_field() {
    let server = Server::start(&documents([&baseline("enforce")]));
    let unnamed = merged(privileged_pod("web"), json!({"metadata": {"name": null, "generateName": "web-"}}));
    let review = with_request(create(&unnamed), json!({"uid": "any \"text\"\n"}));
    server.validate(&review).expect_denied(&[
        "Pod default/web-* is not allowed:\n- baseline/privileged: spec.containers[0].securityContext.privileged: ",
    ]);
}

#[test]
fn long_denials_and_warnings_are_cut_and_say_how_much_is_left_out() {
    let server = Server::start(&documents([&baseline("enforce")]));
    let denial = server.validate(&create(&crowded_pod(500))).expect_denied(&["containers[0]"]).message;
    assert!(denial.len() < 32 << 10);
    assert_mentions(&denial, &[&format!("and {} more", 500 - denial.matches("baseline/privileged").count())]);

    let server = Server::start(&documents([&baseline("warn")]));
    let warnings = server.validate(&create(&crowded_pod(500))).expect_allowed().warnings;
    assert!(warnings.iter().all(|warning| warning.len() <= 256) && warnings.concat().len() <= 4096);
    assert_mentions(warnings.last().unwrap(), &[&format!("and {} more", 500 - (warnings.len() - 1))]);
}

#[test]
fn an_objects_text_cannot_forge_a_line_in_a_warning_or_in_the_log() {
    let forged = "x\nFORGED \u{1b}[31m";
    let labels = builtin("labels", "required-metadata", json!({"labels": {"app": "[a-z]+"}}));
    let watcher = merged(labels.clone(), json!({"metadata": {"name": "watcher"}, "spec": {"mode": "audit"}}));
    let server = Server::start(&documents([&with_spec(labels, json!({"mode": "warn"})), &watcher]));
    let review = with_request(create(&pod(forged)), json!({"userInfo": {"username": forged}}));
    let warnings = server.validate(&review).expect_allowed().warnings;
    assert!(matches!(&warnings[..], [only] if only.starts_with("labels/") && !only.contains(char::is_control)));

    let log = server.log();
    let audited = log.lines().find(|line| line.contains("audit: watcher/")).expect("an audit record");
    assert_mentions(audited, &["metadata.labels.app", "Pod default/x", "FORGED", "CREATE"]);
    assert!(!log.contains("\nFORGED") && !log.contains('\u{1b}'), "{log}");
}

#[test]
fn a_request_that_breaks_no_rule_is_not_logged() {
    let config = documents([&baseline("audit"), &sidecar()]);
    let server = Server::builder().config(&config).args(["--decision-log", "off"]).start();
    server.admit(&create(&pod("unremarkable"))).expect_allowed();
    assert!(!server.log().contains("unremarkable"));
}

#[test]
fn a_malformed_request_is_refused_with_its_defect() {
    let server = Server::builder().start();
    let good = create(&pod("web"));
    let changed = |fields| with_request(good.clone(), fields).to_string();
    let cases = [
        ("/validate", String::new(), 400, "the JSON ends"),
        ("/mutate", "{\"kind\": oops}".into(), 400, "line 1, column 10"),
        ("/admit", pod("web").to_string(), 400, "AdmissionReview"),
        ("/admit", changed(json!({"uid": null})), 400, "request.uid"),
        ("/admit", changed(json!({"operation": "PATCH"})), 400, "request.operation"),
        ("/admit", changed(json!({"object": null})), 400, "request.object"),
        ("/admit", "[".repeat(100_000), 400, "limit of 100"),
        ("/admit?timeout=soon", good.to_string(), 400, "timeout"),
        ("/", good.to_string(), 404, "/validate"),
    ];
    for (path, body, status, defect) in cases {
        let response = server.post(path, body);
        assert_eq!(response.status(), status, "{defect}");
        assert_mentions(response.json::<Value>().unwrap()["message"].as_str().unwrap(), &[defect]);
    }
    assert_eq!(server.get("/validate").status(), 405);
    server.validate(&good).expect_allowed();
}

#[test]
fn metrics_count_requests_evaluations_violations_and_errors() {
    let broken = with_spec(builtin("broken", "pod-security", json!({"level": "odd"})), json!({"mode": "audit"}));
    let server = Server::start(&documents([&baseline("enforce"), &sidecar(), &broken]));
    server.mutate(&create(&pod("web"))).expect_allowed();
    server.validate(&create(&pod("web"))).expect_allowed();
    server.validate(&create(&crowded_pod(3))).expect_denied(&["privileged"]);
    assert_eq!(server.post("/admit", "{").status(), 400);

    for (route, outcome) in
        [("mutate", "allowed"), ("validate", "allowed"), ("validate", "denied"), ("admit", "invalid")]
    {
        assert_eq!(requests(&server, route, outcome), 1.0, "{route} {outcome}");
    }
    let expected = [
        (r#"stile_request_duration_seconds_bucket{route="validate",le="+Inf"}"#, 2.0),
        ("stile_requests_in_flight", 0.0),
        (r#"stile_policy_loaded{policy="baseline"}"#, 1.0),
        (r#"stile_policy_loaded{policy="broken"}"#, 0.0),
        (r#"stile_policy_evaluations_total{policy="baseline",hook="validate"}"#, 2.0),
        (r#"stile_policy_evaluations_total{policy="sidecar",hook="mutate"}"#, 1.0),
        (r#"stile_policy_violations_total{policy="baseline",rule="privileged",effect="denied"}"#, 3.0),
        (r#"stile_policy_errors_total{policy="broken",kind="load"}"#, 2.0),
    ];
    for (series, value) in expected {
        assert_eq!(metric(&server, series), Some(value), "{series} in\n{}", server.get("/metrics").text().unwrap());
    }
    assert!(metric(&server, r#"stile_policy_evaluation_seconds_total{policy="baseline",hook="validate"}"#) > Some(0.0));
    assert_mentions(&server.log(), &["policy broken failed"]);
}
