//! What a module can cost before it runs.

use serde_json::{Map, Value, json};
use stile_tests::objects::{builtin, create, documents, policy, privileged_pod};
use stile_tests::{Server, Workspace, assert_mentions};

use super::check;
use super::guest::Guest;

fn with_schema(schema: Value) -> Vec<u8> {
    Guest { schema: Some(schema), ..Guest::default() }.component()
}

/// `count` definitions, each made by `link` of a reference to the next.
fn chain(count: usize, link: fn(Value) -> Value, last: Value) -> Value {
    let reference = |index: usize| json!({"$ref": format!("#/$defs/{index}")});
    let mut definitions: Map<_, _> = (0..count).map(|index| (index.to_string(), link(reference(index + 1)))).collect();
    definitions.insert(count.to_string(), last);
    json!({"$defs": definitions, "$ref": "#/$defs/0"})
}

fn doubling(last: Value) -> Value {
    chain(60, |next| json!({"allOf": [next, next]}), last)
}

#[test]
fn a_schema_that_needs_much_memory_is_refused() {
    let output = check(&with_schema(doubling(json!({"const": "x".repeat(4096)}))), json!({})).expect_code(2);
    assert_mentions(&output.stderr, &["odd", "settings schema", "limit of 128 MiB"]);
}

#[test]
fn a_schema_that_needs_much_time_is_refused() {
    // Each item is compared a million times.
    let each = json!({"allOf": (0..500).map(|bound| json!({"minimum": -bound})).collect::<Vec<_>>()});
    let list = json!({"allOf": vec![json!({"items": {"$ref": "#/$defs/each"}}); 2000]});
    let schema = json!({"$defs": {"each": each}, "properties": {"list": list}});
    let output = check(&with_schema(schema), json!({"settings": {"list": vec![1; 50_000]}}));
    assert_mentions(&output.expect_code(2).stderr, &["odd", "settings schema", "limit of 5s"]);
}

#[test]
fn a_schema_that_nests_too_deep_is_an_error_of_that_policy_alone() {
    let config = documents([
        &policy("deep", json!({"module": "./policy.wasm", "mode": "warn"})),
        &builtin("baseline", "pod-security", json!({"level": "baseline"})),
    ]);
    let module = with_schema(chain(20_000, |next| json!({"not": next}), json!({})));
    let server = Server::builder().config(&config).file("policy.wasm", module).start();
    // Readiness waits only so long for a policy that cannot deny.
    stile_tests::wait_until("every policy to be tried", || server.log().contains("ready after"));
    let answer = server.validate(&create(&privileged_pod("web"))).expect_denied(&["baseline"]);
    assert_mentions(&answer.warnings.join("\n"), &["deep", "applying the module's settings schema"]);
}

#[test]
fn a_schema_that_refers_to_itself_is_applied() {
    let module = with_schema(json!({"properties": {"inner": {"$ref": "#"}}, "additionalProperties": false}));
    check(&module, json!({"settings": {"inner": {"inner": {}}}})).expect_code(0);
    let output = check(&module, json!({"settings": {"inner": {"iner": {}}}})).expect_code(2);
    assert_mentions(&output.stderr, &["did you mean inner?"]);
}

#[test]
fn inspect_cuts_short_a_schema_that_repeats_itself() {
    let wide = chain(3, |next| json!({"anyOf": vec![next; 16]}), json!({"const": "x".repeat(100_000)}));
    let schema = json!({"$defs": wide["$defs"], "properties": {"wide": {"$ref": "#/$defs/0"}}});
    let workspace = Workspace::new();
    workspace.write("policy.wasm", with_schema(schema));
    let printed = workspace.stile(&["inspect", "policy.wasm"]).run().expect_code(0).stdout;
    assert!(printed.contains("wide") && printed.len() < 2 << 20, "{} bytes", printed.len());
}

#[test]
fn a_module_that_needs_much_memory_to_compile_is_refused() {
    // The compiler keeps a value for each local in each block.
    let locals = 8000;
    let blocks = "(block (br_if 0 (local.get $it)))".repeat(8000);
    let uses: String = (1..=locals).map(|local| format!("(i32.store (i32.const 0) (local.get {local}))")).collect();
    let guest = Guest::validating(format!("(local {}) {blocks} {uses}", "i32 ".repeat(locals)));
    let output = check(&guest.component(), json!({})).expect_code(2);
    assert_mentions(&output.stderr, &["odd", "compiling the module takes more than the limit of", "MiB of memory"]);
}
