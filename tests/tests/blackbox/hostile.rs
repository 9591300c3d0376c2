//! A misbehaving policy harms nothing but its own verdict.

use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use stile_tests::hostile::{self, policy_for};
use stile_tests::objects::{builtin, create, documents, merged, pod, privileged_pod, with_spec};
use stile_tests::{Server, Workspace, assert_mentions, wait_until};
use stile_values::MAX_DEPTH;

/// The policy `unruly`, which misbehaves towards the Pod `victim` alone.
fn unruly(during: &str, behaviour: impl Into<Value>) -> Value {
    // Time enough that, however busy the machine, the behaviour itself is what ends the call.
    limited_to("20s", policy_for("victim", "unruly", during, behaviour))
}

fn limited_to(time: &str, policy: Value) -> Value {
    with_spec(policy, json!({"limits": {"time": time}}))
}

fn serve_beside_baseline(policy: Value) -> Server {
    hostile::server(&[policy, builtin("baseline", "pod-security", json!({"level": "baseline"}))]).start()
}

#[track_caller]
fn assert_serves_others(server: &Server) {
    server.admit(&create(&pod("bystander"))).expect_allowed();
    server.admit(&create(&privileged_pod("bystander"))).expect_denied(&["baseline", "privileged"]);
}

/// Twice, since the second call gets whatever the first left behind.
#[track_caller]
fn assert_named_error(policy: Value, cause: &[&str]) -> Server {
    let server = serve_beside_baseline(policy);
    for _ in 0..2 {
        let answer = server.admit(&create(&pod("victim"))).expect_denied(&["unruly"]).expect_denied(cause);
        assert!(answer.message.len() < 16 << 10, "a message of {} bytes", answer.message.len());
        assert_serves_others(&server);
    }
    server
}

#[test]
fn an_endless_loop_ends_at_the_time_limit() {
    for hook in ["mutate", "validate"] {
        assert_named_error(limited_to("100ms", unruly(hook, "loop")), &["time", "100ms"]);
    }
}

#[test]
fn an_endless_loop_in_configure_is_an_error_of_that_policy_alone() {
    let policy = with_spec(limited_to("100ms", unruly("configure", "loop")), json!({"mode": "warn"}));
    let server = serve_beside_baseline(policy);
    let answer = server.admit(&create(&pod("victim"))).expect_allowed();
    assert_mentions(&answer.warnings.join("\n"), &["unruly", "time"]);
    assert_serves_others(&server);
}

#[test]
fn check_refuses_a_policy_that_misbehaves_in_configure() {
    for (behaviour, time, cause) in
        [("loop", "100ms", "time"), ("hoardMemory", "20s", "memory"), ("trap", "20s", "trap")]
    {
        let workspace = Workspace::new();
        workspace.write(hostile::FILE, hostile::MODULE);
        workspace.write("config.yaml", documents([&limited_to(time, unruly("configure", behaviour))]));
        let output = workspace.stile(&["check", "-c", "config.yaml", "-"]).stdin(documents([&pod("victim")])).run();
        assert_mentions(&output.expect_code(2).stderr, &["unruly", cause]);
    }
}

#[test]
fn a_memory_bomb_ends_at_the_memory_limit() {
    let policy = with_spec(unruly("validate", "hoardMemory"), json!({"limits": {"memory": "16Mi"}}));
    assert_named_error(policy, &["memory", "16"]);
}

#[test]
fn endless_recursion_ends_with_the_stack() {
    assert_named_error(unruly("validate", "recurse"), &["stack"]);
}

#[test]
fn a_trap_is_a_named_error() {
    assert_named_error(unruly("validate", "trap"), &["trap"]);
}

#[test]
fn a_panic_tells_the_operator_its_message() {
    let server = assert_named_error(unruly("mutate", "panic"), &[]);
    assert_mentions(&server.log(), &["the hostile policy lost its nerve"]);
}

#[test]
fn endless_violations_end_at_the_output_limit() {
    assert_named_error(unruly("validate", "floodViolations"), &["output"]);
}

#[test]
fn an_endless_patch_ends_at_the_output_limit() {
    assert_named_error(unruly("mutate", "floodPatch"), &["output"]);
}

#[test]
fn a_flood_of_log_lines_is_cut_short() {
    let server = serve_beside_baseline(unruly("validate", "floodLog"));
    server.admit(&create(&pod("victim"))).expect_allowed();
    wait_until("the policy's output", || server.log().contains("a policy logged"));
    let log = server.log();
    let [line] = log.lines().filter(|line| line.contains("xxx")).collect::<Vec<_>>()[..] else { panic!("{log:.9000}") };
    assert_mentions(line, &["unruly", &format!("\"{}\"", "x".repeat(4096))]);
}

#[test]
fn repeated_errors_and_output_are_counted_in_the_log_and_hide_no_other_policys() {
    const REVIEWS: usize = 250;
    let rare = policy_for("rare", "rare", "validate", "trap");
    let policies = [unruly("validate", "panic"), limited_to("20s", rare)];
    let mut server = hostile::server(&policies).args(["--decision-log", "off", "--log-format", "json"]).start();
    (0..REVIEWS).for_each(|_| _ = server.validate(&create(&pod("victim"))).expect_denied(&["unruly"]));
    server.validate(&create(&pod("rare"))).expect_denied(&["rare"]);
    server.process.terminate();
    assert!(server.process.wait_for_exit().success());

    let lines: Vec<Value> = server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let tally = |policy: &str, text: &str| {
        let messages = lines.iter().filter(|line| line["policy"] == policy).filter_map(|line| line["message"].as_str());
        let left_out = |message: &str| message.strip_prefix("left out ")?.split(' ').next()?.parse::<usize>().ok();
        let counts: Vec<_> = messages.filter(|message| message.contains(text)).map(left_out).collect();
        (counts.iter().filter(|count| count.is_none()).count(), counts.iter().flatten().sum::<usize>())
    };
    let (logged, left_out) = tally("unruly", "failed");
    assert!(logged >= 10 && left_out > logged && logged + left_out == REVIEWS, "{logged} and {left_out}");
    let (logged, left_out) = tally("unruly", "a policy logged");
    assert!(logged >= 100 && left_out > 0 && logged + left_out == REVIEWS, "{logged} and {left_out}");
    assert_eq!(tally("rare", "failed"), (1, 0));
}

#[test]
fn a_wrong_typed_patch_is_blamed_on_its_policy() {
    let policy = unruly("mutate", hostile::set(&["spec", "serviceAccountName"], 7));
    assert_named_error(policy, &["serviceAccountName", "string"]);
}

#[test]
fn a_patch_cannot_change_what_the_object_is() {
    for keys in [&["apiVersion"][..], &["kind"], &["metadata", "name"], &["metadata", "namespace"]] {
        assert_named_error(unruly("mutate", hostile::set(keys, "other")), &keys[keys.len() - 1..]);
    }
}

#[test]
fn a_failing_mutator_that_may_fail_is_left_out_of_the_patch() {
    let broken = with_spec(unruly("mutate", hostile::set(&["spec", "hostname"], 7)), json!({"onError": "allow"}));
    let sound = policy_for("victim", "sound", "mutate", hostile::set(&["spec", "subdomain"], "shop"));
    let server = hostile::server(&[broken, with_spec(sound, json!({"order": 1}))]).start();
    let answer = server.mutate(&create(&pod("victim"))).expect_allowed();
    assert_eq!(answer.patched_paths(), ["/spec/subdomain"]);
}

#[test]
fn a_global_does_not_outlive_its_request() {
    let server = serve_beside_baseline(unruly("validate", "countCalls"));
    for _ in 0..50 {
        server.validate(&create(&pod("victim"))).expect_denied(&["call number 1."]);
    }
}

#[test]
fn others_are_answered_while_more_policies_loop_than_there_are_cores() {
    let mut server = serve_beside_baseline(unruly("validate", "loop"));
    let loops: Vec<_> = (0..2 * thread::available_parallelism().unwrap().get())
        .map(|_| server.client.post(server.url("/validate?timeout=30s")).json(&create(&pod("victim"))))
        .map(|request| thread::spawn(|| request.send()))
        .collect();
    for _ in 0..10 {
        thread::sleep(Duration::from_millis(50));
        assert_serves_others(&server);
    }
    assert!(loops.iter().all(|request| !request.is_finished()), "the others had to wait for a loop to end");
    server.process.kill();
}

#[test]
fn a_looping_warn_policy_is_cut_off_before_the_callers_timeout() {
    let server = serve_beside_baseline(with_spec(unruly("validate", "loop"), json!({"mode": "warn"})));
    let post = |review: &Value| {
        let request = server.client.post(server.url("/validate?timeout=2s")).json(review);
        // As an API server does, give up at the timeout.
        let response = request.timeout(Duration::from_secs(2)).send().expect("an answer before the timeout");
        stile_tests::Answer::to(review, &response.json().unwrap())
    };
    assert_mentions(&post(&create(&pod("victim"))).expect_allowed().warnings.join("\n"), &["unruly"]);
    post(&create(&privileged_pod("victim"))).expect_denied(&["baseline", "privileged"]);
}

#[test]
fn the_sdk_parses_an_object_nested_to_the_limit() {
    let server = serve_beside_baseline(unruly("validate", "measure"));
    let nested = (1..MAX_DEPTH).fold(json!(true), |inner, _| json!({"inner": inner}));
    let review = create(&merged(pod("victim"), json!({"extra": nested})));
    server.validate(&review).expect_denied(&[&format!("depth {MAX_DEPTH},")]);
}

#[test]
fn the_sdk_parses_an_object_of_several_megabytes() {
    const ITEMS: usize = 30_000;
    let server = serve_beside_baseline(unruly("validate", "measure"));
    let item = |index| json!({"name": format!("VARIABLE_{index}"), "value": "x".repeat(64)});
    let object = merged(pod("victim"), json!({"extra": (0..ITEMS).map(item).collect::<Vec<_>>()}));
    assert!(object.to_string().len() > 3_000_000);
    let values_in_the_pod = 13;
    let expected = format!(" {} values.", values_in_the_pod + 1 + 3 * ITEMS);
    server.validate(&create(&object)).expect_denied(&[&expected]);
}
