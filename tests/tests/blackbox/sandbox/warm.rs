//! An instance serves many evaluations, and none finds anything of an earlier one.

use fastrand::Rng;
use serde_json::{Value, json};
use stile_tests::objects::{create, documents, merged, pod, policy};
use stile_tests::{Server, assert_mentions, hostile};

use super::guest::Guest;
use super::runtimes::as_component_only;

pub fn serve(module: &[u8], settings: Value) -> Server {
    let spec = json!({"module": "./policy.wasm", "settings": settings, "limits": {"time": "200ms"}});
    let builder = Server::builder().file("policy.wasm", module).config(&documents([&policy("odd", spec)]));
    builder.env("STILE_LOG", "info,stile_sandbox::core_module=debug,stile_sandbox::component=debug").start()
}

/// The denial of a Pod that holds a secret.
pub fn ask(server: &Server, name: &str) -> String {
    let pod = merged(pod(name), json!({"metadata": {"annotations": {"secret": format!("psst-{name}")}}}));
    server.validate(&create(&pod)).expect_denied(&[]).message
}

#[track_caller]
pub fn assert_instances_are_reused(server: &Server, evaluations: usize) {
    let made = server.log().matches("a policy gets a new instance").count();
    assert!((1..evaluations).contains(&made), "{made} instances for {evaluations} evaluations");
}

/// A Pod's name, and what the denial then says.
pub const ENDINGS: [(&str, &str); 5] =
    [("end", "odd"), ("fail", "fail"), ("trap", "trapped"), ("loop", "time limit"), ("grow", "odd")];

/// Returns what a policy says that has found nothing.
pub fn assert_nothing_is_left(server: &Server) -> String {
    let first = ask(server, "probe");
    for (name, expected) in ENDINGS {
        let said = ask(server, name);
        assert_mentions(&said, &[expected]);
        assert!(!said.contains("psst-probe"), "an earlier log is in: {said}");
        for _ in 0..2 {
            assert_eq!(ask(server, "probe"), first, "after {name}");
        }
    }
    first
}

#[test]
fn a_rust_policy_finds_nothing_of_an_earlier_secret() {
    let server = serve(hostile::MODULE, json!({"during": "validate", "behaviour": "hideSecret"}));
    assert_mentions(&assert_nothing_is_left(&server), &["before: false, after: true, kept: 1."]);
    assert_instances_are_reused(&server, 1 + 3 * ENDINGS.len());
}

/// `$checksum` covers all of memory and the globals, and `$fetch` leaves an answer's address at 68 and its length at 72.
const HELPERS: &str = r#"
    (data (i32.const 128) "/name") (data (i32.const 136) "/object/metadata") (data (i32.const 160) "fail")
    (global $wide (mut v128) (v128.const i64x2 0 0))
    (func $checksum (result i32) (local $at i32) (local $sum i64)
        (local.set $sum (i64.add (global.get $count) (i64x2.extract_lane 1 (global.get $wide))))
        (loop $next
            (local.set $sum (i64.add (i64.mul (local.get $sum) (i64.const 1000003)) (i64.load (local.get $at))))
            (local.set $at (i32.add (local.get $at) (i32.const 8)))
            (br_if $next (i32.lt_u (local.get $at) (i32.shl (memory.size) (i32.const 16)))))
        (i32.add (i32.add (global.get $free) (i32.wrap_i64 (local.get $sum)))
            (i32.wrap_i64 (i64.shr_u (local.get $sum) (i64.const 32)))))
    (func $fetch (param $it i32) (param $pointer i32) (param $length i32)
        (call $json (local.get $it) (local.get $pointer) (local.get $length) (i32.const 64)))
    (func $initial (param $it i32) (result i32)
        (call $fetch (local.get $it) (i32.const 128) (i32.const 5))
        (i32.load8_u offset=1 (i32.load (i32.const 68))))"#;

const SAY_CHECKSUM: &str = "(call $say (local.get $it) (call $checksum))";

fn when_name_starts(letter: char, instructions: &str) -> String {
    format!("(if (i32.eq (local.get $initial) (i32.const {})) (then {instructions}))", u32::from(letter))
}

/// It grows by `pages`, says what it finds, hides the Pod's metadata, and ends as the Pod's name says.
pub fn hider(pages: u32, configure: &str, functions: &str, more: &str) -> Vec<u8> {
    let fail = "(i32.store (i32.const 48) (i32.const 1))
        (i32.store (i32.const 52) (i32.const 160)) (i32.store (i32.const 56) (i32.const 4))";
    let grow =
        "(i32.store (i32.shl (i32.add (memory.grow (i32.const 100)) (i32.const 99)) (i32.const 16)) (i32.const 1))";
    let endings = [('f', fail), ('t', "unreachable"), ('l', "(loop (br 0))"), ('g', grow)];
    let endings = endings.map(|(letter, instructions)| when_name_starts(letter, instructions)).concat();
    let (secret, length) = ("(i32.load (i32.const 68))", "(i32.load (i32.const 72))");
    let validate = format!(
        "(local $initial i32) (drop (memory.grow (i32.const {pages}))) {SAY_CHECKSUM} {more}
        (local.set $initial (call $initial (local.get $it)))
        (global.set $free (i32.const 30000))
        (call $fetch (local.get $it) (i32.const 136) (i32.const 16))
        (call $log (local.get $it) {secret} {length})
        (global.set $count (i64.load {secret}))
        (global.set $wide (v128.load {secret}))
        (memory.copy (i32.const 8190) {secret} {length})
        (memory.copy (i32.const 70000) {secret} {length})
        (memory.copy (i32.sub (i32.shl (memory.size) (i32.const 16)) {length}) {secret} {length})
        {endings}"
    );
    let functions = format!("{HELPERS} {functions}");
    Guest { pages: Some("12"), functions, configure: configure.into(), validate, ..Guest::default() }.component()
}

#[test]
fn nothing_is_left_in_memory_globals_tables_or_the_host() {
    // The second leaves so much that the policy gets an image of its own.
    for bytes in [5_000, 700_000] {
        let configure = format!(
            "(drop (memory.grow (i32.const 1))) (memory.fill (i32.const 69000) (i32.const 7) (i32.const {bytes}))"
        );
        let server = serve(&hider(2, &configure, "", ""), json!({}));
        assert_nothing_is_left(&server);
        assert_instances_are_reused(&server, 1 + 3 * ENDINGS.len());
    }
    let table = r#"(table $table 1 funcref) (elem declare func $letters) (data $passive "once")"#;
    let uses =
        "(call $say (local.get $it) (i32.add (table.size $table) (ref.is_null (table.get $table (i32.const 0)))))
        (table.set $table (i32.const 0) (ref.func $letters))
        (drop (table.grow $table (ref.func $letters) (i32.const 1)))
        (memory.init $passive (i32.const 200) (i32.const 0) (i32.const 4)) (data.drop $passive)";
    assert_mentions(&assert_nothing_is_left(&serve(&hider(0, "", table, uses), json!({}))), &["caaaaaaa"]);
}

#[test]
fn memory_is_never_taken_in_huge_pages() {
    let server = serve(&Guest::default().component(), json!({}));
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
    assert_mentions(&status, &["THP_enabled:\t0"]);
}

const STORES: [&str; 14] = [
    "i32.store OFFSET AT (i32.const -2)",
    "i32.store8 OFFSET AT (i32.const -3)",
    "i32.store16 OFFSET AT (i32.const -4)",
    "i64.store OFFSET AT (i64.const -5)",
    "i64.store8 OFFSET AT (i64.const -6)",
    "i64.store16 OFFSET AT (i64.const -7)",
    "i64.store32 OFFSET AT (i64.const -8)",
    "f32.store OFFSET AT (f32.const -1.1)",
    "f64.store OFFSET AT (f64.const -1.1)",
    "v128.store OFFSET AT (v128.const i64x2 -9 -9)",
    "v128.store8_lane OFFSET 0 AT (v128.const i64x2 -9 -9)",
    "v128.store16_lane OFFSET 1 AT (v128.const i64x2 -9 -9)",
    "v128.store32_lane OFFSET 2 AT (v128.const i64x2 -9 -9)",
    "v128.store64_lane OFFSET 1 AT (v128.const i64x2 -9 -9)",
];

/// Often just before a round address, so that a write crosses it.
fn place(random: &mut Rng) -> String {
    let before = [1, random.u32(..16), random.u32(..1024)][random.usize(..3)];
    format!("(i32.const {})", random.u32(16..900) * 1024 - before)
}

fn address(random: &mut Rng) -> String {
    let local = random.u8(..2);
    match random.u8(..8) {
        0 => place(random),
        1 => format!("(local.tee {local} {})", place(random)),
        2 => format!("(i32.add (local.get {local}) (i32.const 5000))"),
        3 => format!("(local.get {local}) (local.set {local} {})", place(random)),
        4 => format!("(select (local.get 0) (local.get 1) (i32.const {}))", random.u8(..2)),
        _ => format!("(local.get {local})"),
    }
}

/// Writes through the locals 0 and 1, among branches and loops. The later locals count rounds.
fn statements(random: &mut Rng, depth: u32) -> String {
    let statement = |random: &mut Rng| {
        let size = [0, 1, 255, 256, 272, 273, 1024, 3000][random.usize(..8)];
        let length = [format!("(i32.const {size})"), format!("(i32.or (i32.const {size}) (i32.const 0))")];
        let (length, flag, counter) = (&length[random.usize(..2)], random.u8(..2), depth + 2);
        match random.u8(..if depth < 3 { 12 } else { 8 }) {
            0 => format!("(local.set {flag} {})", place(random)),
            1 => format!("(local.set {flag} (i32.add (local.get {flag}) (i32.const 2100)))"),
            2 => format!("(memory.fill {} (i32.const 9) {length})", address(random)),
            3 => format!("(memory.copy {} (i32.const 9000) {length})", address(random)),
            4..8 => {
                let store = STORES[random.usize(..STORES.len())].replace("OFFSET", &format!("offset={size}"));
                format!("({})", store.replace("AT", &address(random)))
            }
            8 => {
                let [then, or] = [(); 2].map(|()| statements(random, depth + 1));
                format!("(if (i32.const {flag}) (then {then}) (else {or}))")
            }
            9 => format!("(block (br_if 0 (i32.const {flag})) {})", statements(random, depth + 1)),
            _ => format!(
                "(local.set {counter} (i32.const 2))
                (loop {} (br_if 0 (local.tee {counter} (i32.sub (local.get {counter}) (i32.const 1)))))",
                statements(random, depth + 1)
            ),
        }
    };
    (0..if depth == 0 { 10 } else { 3 }).map(|_| statement(random)).collect()
}

#[test]
fn random_writes_are_all_undone_and_have_the_effect_that_they_have_in_a_component() {
    let (mut random, names) = (Rng::with_seed(1), ('A'..='Z').chain('a'..='y'));
    let (mut functions, mut calls) = (HELPERS.to_owned(), String::new());
    for name in names.clone() {
        let body = statements(&mut random, 0);
        functions += &format!("(func $write-{name} (param i32 i32) (local i32 i32 i32) {body})");
        calls +=
            &when_name_starts(name, &format!("(call $write-{name} {} {})", place(&mut random), place(&mut random)));
    }
    let guest = Guest {
        pages: Some("8"),
        functions,
        configure: "(memory.fill (i32.const 9000) (i32.const 7) (i32.const 90000))".into(),
        validate: format!(
            "(local $initial i32) (drop (memory.grow (i32.const 8)))
            (local.set $initial (call $initial (local.get $it))) {calls} {SAY_CHECKSUM}"
        ),
        ..Guest::default()
    };
    let [warm, reference] =
        [guest.component(), as_component_only(&guest.component())].map(|module| serve(&module, json!({})));
    let untouched = ask(&reference, "z");
    for name in names.clone().map(String::from) {
        let said = ask(&warm, &name);
        assert!(!said.contains("trapped"), "{name}: {said}");
        assert_eq!(said, ask(&reference, &name), "the writes of {name}");
        assert_eq!(ask(&warm, "z"), untouched, "after the writes of {name}");
    }
    assert_instances_are_reused(&warm, names.count());
}
