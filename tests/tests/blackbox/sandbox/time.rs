//! `limits.time` covers work that is in no loop.

use serde_json::json;
use stile_tests::objects::{builtin, create, documents, pod, policy, privileged_pod};
use stile_tests::{Server, assert_mentions};

use super::check;
use super::guest::Guest;
use super::runtimes::as_component_only;

/// Each call copies 4 MB, so no host does this many within the limit.
const CALLS: usize = 3000;
const LOG: &str = "(call $log (local.get $it) (i32.const 65536) (i32.const 4000000))";

#[test]
fn calls_of_the_review_end_at_the_time_limit_in_both_runtimes() {
    let module = Guest::validating(LOG.repeat(CALLS)).component();
    for module in [as_component_only(&module), module] {
        let output = check(&module, json!({"limits": {"time": "20ms"}}));
        assert_mentions(&(output.stdout + &output.stderr), &["time limit of 20ms"]);
    }
}

#[test]
fn the_way_back_from_a_recursion_ends_at_the_time_limit() {
    // 20 million divisions, each of which waits for the last, and all after the last call has begun.
    let work = "(local.set $n (i64.div_u (i64.const -1) (i64.or (local.get $n) (i64.const 3))))".repeat(4000);
    for exit in ["", "return", "(br 0)", "(br_if 0 (i32.const 1))", "(br_table 0 (local.get $depth))"] {
        let functions = format!(
            "(func $deep (param $depth i32) (local $n i64)
                (if (local.get $depth) (then (call $deep (i32.sub (local.get $depth) (i32.const 1)))))
                (local.set $n (global.get $count)) {work} (global.set $count (local.get $n)) {exit})"
        );
        let module = Guest { functions, ..Guest::validating("(call $deep (i32.const 5000)) unreachable") }.component();
        let modules = exit.is_empty().then(|| as_component_only(&module)).into_iter().chain([module.clone()]);
        for module in modules {
            let output = check(&module, json!({"limits": {"time": "20ms"}}));
            assert_mentions(&(output.stdout + &output.stderr), &["time limit of 20ms"]);
        }
    }
}

#[test]
fn calls_of_wasi_end_at_the_time_limit() {
    let imports = r#"(import "wasi:cli/stdout@0.2.0" "get-stdout" (func $stdout (result i32)))
        (import "wasi:io/streams@0.2.0" "[method]output-stream.write" (func $write (param i32 i32 i32 i32)))"#;
    let write = "(call $write (local.get $out) (i32.const 65536) (i32.const 4000000) (i32.const 64))";
    let validate = format!("(local $out i32) (local.set $out (call $stdout)) {}", write.repeat(CALLS));
    let output =
        check(&Guest { imports, validate, ..Guest::default() }.component(), json!({"limits": {"time": "20ms"}}));
    assert_mentions(&(output.stdout + &output.stderr), &["time limit of 20ms"]);
}

#[test]
fn calls_of_wapc_end_at_the_time_limit() {
    let module = format!(
        r#"(module (import "wapc" "__guest_response" (func $reply (param i32 i32))) (memory (export "memory") 80)
            (func (export "__guest_call") (param i32 i32) (result i32) {} (i32.const 1)))"#,
        "(call $reply (i32.const 0) (i32.const 4000000))".repeat(CALLS)
    );
    let output = check(&wat::parse_str(module).unwrap(), json!({"limits": {"time": "20ms"}}));
    assert_mentions(&output.expect_code(2).stderr, &["time limit of 20ms"]);
}

#[test]
fn others_are_answered_while_more_policies_call_the_host_than_there_are_cores() {
    let matching = json!({"objectSelector": {"matchLabels": {"app": "victim"}}});
    let config = documents([
        &policy("chatty", json!({"module": "./policy.wasm", "limits": {"time": "20s"}, "match": matching})),
        &builtin("baseline", "pod-security", json!({"level": "baseline"})),
    ]);
    let module = Guest::validating(LOG.repeat(4 * CALLS)).component();
    let mut server = Server::builder().config(&config).file("policy.wasm", module).start();
    let calling: Vec<_> = (0..2 * std::thread::available_parallelism().unwrap().get())
        .map(|_| server.client.post(server.url("/validate?timeout=30s")).json(&create(&pod("victim"))))
        .map(|request| std::thread::spawn(|| request.send()))
        .collect();
    for _ in 0..4 {
        std::thread::sleep(std::time::Duration::from_millis(50));
        server.validate(&create(&privileged_pod("bystander"))).expect_denied(&["baseline"]);
    }
    assert!(calling.iter().all(|request| !request.is_finished()), "the others had to wait");
    server.process.kill();
}
