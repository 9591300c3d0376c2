//! A component of one module gives the same result without its wrapping as Wasmtime gives with it.

use serde_json::{Value, json};
use stile_tests::objects::{documents, pod, policy};
use stile_tests::{Workspace, assert_mentions, hostile};

use super::check;
use super::guest::Guest;

const FROZEN: &[u8] = include_bytes!("../compatibility/policy-1.0.0.wasm");
const FELL_BACK: &str = "the module runs as a component";

/// With an empty module more, which has no effect but that the component keeps its wrapping.
pub fn as_component_only(component: &[u8]) -> Vec<u8> {
    [component, b"\x01\x08\0asm\x01\0\0\0"].concat()
}

/// What `stile check` says of a Pod under this policy, and whether the module ran without its wrapping.
fn run(module: &[u8], settings: &Value) -> (String, bool) {
    let workspace = Workspace::new();
    workspace.write("policy.wasm", module);
    let spec = json!({"module": "./policy.wasm", "settings": settings, "limits": {"time": "20s", "memory": "16Mi"}});
    workspace.write("config.yaml", documents([&policy("odd", spec)]));
    let run = workspace.stile(&["check", "-c", "config.yaml", "-"]).env("STILE_LOG", "stile_sandbox::module=debug");
    let output = run.stdin(documents([&pod("web")])).run();
    // The runtimes have their own words for the cause of a trap.
    let lines = output.stdout.lines().chain(output.stderr.lines()).filter(|line| !line.contains(FELL_BACK));
    let said: String =
        lines.map(|line| line.split_inclusive("it trapped").next().unwrap_or("").to_owned() + "\n").collect();
    (format!("exit {}\n{said}", output.code), !output.stderr.contains(FELL_BACK))
}

/// What both runtimes say.
#[track_caller]
fn agreed(module: &[u8], settings: &Value, case: impl std::fmt::Debug) -> String {
    let ((fast, is_unwrapped), (reference, is_also)) =
        (run(module, settings), run(&as_component_only(module), settings));
    assert_eq!((is_unwrapped, is_also), (true, false), "which ran unwrapped, for {case:#?}");
    assert_eq!(fast, reference, "for {case:#?}");
    fast
}

#[test]
fn the_runtimes_agree_on_the_sdks_modules() {
    let behaviours = [
        ("validate", json!({"echo": "object"}), "containers"),
        ("validate", json!({"echo": "absent"}), "null"),
        ("validate", json!("countCalls"), "call number 1."),
        ("validate", json!("hoardMemory"), "memory limit"),
        ("validate", json!("floodViolations"), "output"),
        ("validate", json!({"lookup": "Secret"}), "Secret"),
        ("mutate", hostile::set(&["spec", "hostname"], 7), "hostname"),
        ("mutate", json!("panic"), "trapped"),
        ("configure", json!("trap"), "configure failed"),
    ];
    for (during, behaviour, expected) in behaviours {
        let settings = json!({"during": during, "behaviour": behaviour});
        assert_mentions(&agreed(hostile::MODULE, &settings, &settings), &[expected]);
    }
    let settings = json!({"during": "validate", "behaviour": {"echo": "operation"}});
    assert_mentions(&agreed(FROZEN, &settings, "the first release's"), &["CREATE"]);
}

fn say(number: &str) -> String {
    format!("(call $say (local.get $it) {number})")
}

fn fetch(method: &str, pointer: (u32, u32), place: u32) -> String {
    format!("(call ${method} (local.get $it) (i32.const {}) (i32.const {}) (i32.const {place}))", pointer.0, pointer.1)
}

const OPERATION: (u32, u32) = (8, 10);
const NOTHING: (u32, u32) = (24, 8);
const COUNT: &str = "(global.set $count (i64.add (global.get $count) (i64.const 1)))";
const COUNTED: &str = "(i32.wrap_i64 (global.get $count))";
const GROW: &str = "(drop (memory.grow (i32.const 1)))";

#[test]
fn the_runtimes_agree_on_breaches_of_the_abi() {
    let log = "(call $log (i32.const 1) (i32.const 0) (i32.const 4))";
    let validating: [String; 11] = [
        "(call $log (i32.const 9) (i32.const 0) (i32.const 4))".into(),
        "(call $drop (local.get $it))".into(),
        "(return (i32.const 48))".into(),
        "(call $settings (local.get $it) (i32.const 64))".into(),
        "(i32.store8 (i32.const 48) (i32.const 2))".into(),
        "(call $drop (local.get $it)) (return (i32.const 49))".into(),
        "(call $drop (local.get $it)) (return (i32.const 5242876))".into(),
        fetch("json", OPERATION, 66),
        fetch("json", (32, 1), 64),
        fetch("flat", (5242879, 2), 64),
        fetch("json", NOTHING, 5242876),
    ];
    let fetching = Guest::validating(fetch("json", OPERATION, 64));
    let others = [
        Guest { after_validate: "unreachable".into(), ..Guest::default() },
        Guest { after_validate: log.into(), ..Guest::default() },
        Guest { after_configure: "unreachable".into(), ..Guest::default() },
        Guest { configure: log.into(), ..Guest::default() },
        Guest { realloc: log.into(), ..fetching.clone() },
        Guest { realloc: "(return (i32.const -4))".into(), ..fetching },
    ];
    for guest in validating.map(Guest::validating).into_iter().chain(others) {
        assert_mentions(&agreed(&guest.component(), &json!({}), &guest), &["trapped"]);
    }
}

#[test]
fn the_runtimes_agree_on_the_state_that_configure_leaves() {
    let after_return = Guest { after_configure: COUNT.into(), ..Guest::validating(say(COUNTED)) };
    assert_mentions(&agreed(&after_return.component(), &json!({}), &after_return), &["baaaaaaa"]);
    let at_maximum =
        Guest { pages: Some("1 2"), configure: GROW.into(), ..Guest::validating(say("(memory.grow (i32.const 1))")) };
    assert_mentions(&agreed(&at_maximum.component(), &json!({}), &at_maximum), &["pppppppp"]);
}

#[test]
fn the_runtimes_agree_on_random_programs() {
    const CHECKSUM: &str = "(local $at i32) (local $sum i32)
        (loop $next
            (local.set $sum (i32.add (i32.mul (local.get $sum) (i32.const 31)) (i32.load8_u (local.get $at))))
            (br_if $next (i32.lt_u (local.tee $at (i32.add (local.get $at) (i32.const 1))) (i32.const 65536))))";
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut steps = |calls: &[String]| -> String {
            let step = |_| match random.usize(..4 + calls.len()) {
                0 => COUNT.into(),
                1 => GROW.into(),
                2 => format!("(i32.store (i32.const {}) (i32.const {}))", random.u32(64..256), random.i32(..)),
                3 => format!(
                    "(memory.fill (i32.const 16384) (i32.const {}) (i32.const {}))",
                    random.u8(..),
                    random.u32(..49152)
                ),
                call => calls[call - 4].clone(),
            };
            (0..6).map(step).collect()
        };
        let fetches = [fetch("json", OPERATION, 64), fetch("flat", OPERATION, 128), fetch("json", NOTHING, 192)];
        let (locals, checksum) = CHECKSUM.split_once('\n').unwrap();
        let state = ["(local.get $sum)", COUNTED, "(memory.size)"].map(say).concat();
        let guest = Guest {
            pages: Some(["1", "1 3", "2 2"][seed as usize % 3]),
            configure: steps(&["(call $settings (local.get $it) (i32.const 64))".into()]),
            after_configure: steps(&[]),
            validate: format!("{locals} {} {} {checksum} {state}", steps(&fetches), steps(&fetches)),
            realloc: COUNT.into(),
            ..Guest::default()
        };
        let said = agreed(&guest.component(), &json!({}), (seed, &guest));
        assert!(said.starts_with("exit 1") && !said.contains("trapped"), "seed {seed}: {said}");
    }
}

/// The component with the last `from` in its text replaced.
fn rewired(guest: &Guest, from: &str, to: &str) -> Vec<u8> {
    let text = wasmprinter::print_bytes(guest.component()).unwrap();
    let (before, after) = text.rsplit_once(from).unwrap_or_else(|| panic!("no {from} in:\n{text}"));
    wat::parse_str(format!("{before}{to}{after}")).unwrap()
}

#[test]
fn the_wiring_decides_what_runs_whatever_the_names() {
    let hook = |name: &str| format!(r#" "stile:policy/{name}@1.0.0#{name}" (core func"#);
    let module = rewired(&Guest::default(), &hook("validate"), &hook("mutate"));
    assert_mentions(&agreed(&module, &json!({}), "an export"), &["haaaaaaa"]);

    // `"CREATE"` has 8 bytes as JSON, and 11 in the flat form.
    let guest = Guest::validating(fetch("json", OPERATION, 64) + &say("(i32.load (i32.const 72))"));
    assert_mentions(&agreed(&guest.component(), &json!({}), "as made"), &["iaaaaaaa"]);
    let module = rewired(&guest, r#" "[method]review.json" (func"#, r#" "[method]review.flat" (func"#);
    assert_mentions(&agreed(&module, &json!({}), "an import"), &["laaaaaaa"]);
}

#[test]
fn a_component_whose_wrapping_does_something_keeps_it() {
    let log = "(call $log (local.get $it) (i32.const 0) (i32.const 4))";
    let guest = Guest {
        configure: "(call $settings (local.get $it) (i32.const 64))".into(),
        validate: fetch("json", OPERATION, 64) + &fetch("flat", OPERATION, 64) + log + &say(COUNTED),
        ..Guest::default()
    };
    let changes = [
        ("(elem (;0;) (i32.const 0)", "(elem declare", "trapped"),
        ("call_indirect", "unreachable call_indirect", "trapped"),
        (r#"(param "message" string)"#, r#"(param "start" u32) (param "length" u32)"#, "imports do not fit"),
    ];
    for (from, to, expected) in changes {
        let (said, is_unwrapped) = run(&rewired(&guest, from, to), &json!({}));
        assert!(!is_unwrapped, "with {to}");
        assert_mentions(&said, &[expected]);
    }
}

#[test]
fn a_module_that_is_cut_short_is_refused() {
    let module = Guest::default().component();
    for length in [9, module.len() / 3, module.len() - 1] {
        assert_mentions(&check(&module[..length], json!({})).expect_code(2).stderr, &["not a Stile policy"]);
    }
}
