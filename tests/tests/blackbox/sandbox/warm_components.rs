//! The same promise for a module that runs as a component, and so is reset by its pages.

use serde_json::json;
use stile_tests::objects::{create, documents, pod, policy};
use stile_tests::{Server, assert_mentions, wait_until};

use super::guest::Guest;
use super::runtimes::as_component_only;
use super::warm::{ENDINGS, ask, assert_instances_are_reused, assert_nothing_is_left, hider, serve};

#[test]
fn nothing_is_left_in_a_components_memory_or_globals() {
    // More is written than stays resident, over what `configure` wrote, the module's data and untouched pages.
    let configure =
        "(drop (memory.grow (i32.const 50))) (memory.fill (i32.const 69000) (i32.const 7) (i32.const 9000))";
    let writes = "(memory.fill (i32.const 9000) (i32.const 1) (i32.const 3000000))";
    let server = serve(&as_component_only(&hider(0, configure, "", writes)), json!({}));
    assert_nothing_is_left(&server);
    assert_instances_are_reused(&server, 1 + 3 * ENDINGS.len());
}

#[test]
fn each_change_to_a_table_or_a_segment_is_gone() {
    let functions = r#"(table $table 2 funcref) (elem (table $table) (i32.const 1) func $letters)
        (elem $entry func $letters) (data $passive "once")"#;
    let look = "(call $say (local.get $it)
        (i32.add (table.size $table) (ref.is_null (table.get $table (i32.const 0)))))";
    let changes = [
        "(table.set $table (i32.const 0) (ref.func $letters))",
        "(drop (table.grow $table (ref.null func) (i32.const 1)))",
        "(table.fill $table (i32.const 0) (ref.func $letters) (i32.const 1))",
        "(table.copy $table $table (i32.const 0) (i32.const 1) (i32.const 1))",
        "(table.init $table $entry (i32.const 0) (i32.const 0) (i32.const 1))",
        "(memory.init $passive (i32.const 200) (i32.const 0) (i32.const 4)) (data.drop $passive)",
    ];
    for change in changes {
        let guest = Guest { functions: functions.into(), ..Guest::validating(format!("{look} {change}")) };
        let server = serve(&guest.component(), json!({}));
        (0..3).for_each(|_| assert_mentions(&ask(&server, "probe"), &["daaaaaaa"]));
    }
}

#[test]
fn handles_are_as_configure_left_them() {
    let imports = r#"(import "wasi:cli/stdout@0.2.0" "get-stdout" (func $stdout (result i32)))
        (import "wasi:io/streams@0.2.0" "[resource-drop]output-stream" (func $close (param i32)))"#;
    // A handle's number tells how many others there are. To close one twice traps.
    let cases = [
        ("", "(call $say (local.get $it) (call $stdout))"),
        ("(drop (call $stdout))", "(call $close (i32.const 2)) (call $say (local.get $it) (i32.const 2))"),
    ];
    for (configure, validate) in cases {
        let guest = Guest { imports, configure: configure.into(), ..Guest::validating(validate) };
        let server = serve(&guest.component(), json!({}));
        (0..3).for_each(|_| assert_mentions(&ask(&server, "probe"), &["caaaaaaa"]));
    }
}

#[test]
fn a_seed_from_configure_is_not_reused() {
    let guest = Guest {
        imports: r#"(import "wasi:random/random@0.2.0" "get-random-u64" (func $random (result i64)))"#,
        configure: "(global.set $count (call $random))".into(),
        ..Guest::validating("(call $say (local.get $it) (i32.wrap_i64 (global.get $count)))")
    };
    let server = serve(&guest.component(), json!({}));
    assert_ne!(ask(&server, "probe"), ask(&server, "probe"));
}

#[test]
fn tables_count_towards_what_is_kept_warm() {
    // Each instance has 3 MiB of tables, so at most 36 of them fit in the cluster's 112 MiB.
    let guest = Guest { functions: "(table 100000 funcref)".repeat(4), ..Guest::default() };
    let policies: Vec<_> =
        (0..45).map(|number| policy(&format!("odd-{number}"), json!({"module": "./policy.wasm"}))).collect();
    let builder = Server::builder().file("policy.wasm", guest.component()).config(&documents(&policies));
    let server = builder.env("STILE_LOG", "info,stile_sandbox::component=debug").start();
    for _ in 0..2 {
        server.validate(&create(&pod("web"))).expect_allowed();
    }
    wait_until("new instances for the second request", || {
        server.log().matches("a policy gets a new instance").count() >= 2 * policies.len() - 36
    });
}
