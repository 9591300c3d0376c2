//! Policies in WebAssembly's text format.

use serde_json::{Value, json};
use wit_component::{ComponentEncoder, StringEncoding};

const WIT: &str = include_str!("../../../../wit/policy.wit");
const WORLD: &str = "
    package test:guest;
    world guest {
        include stile:policy/imports@1.0.0;
        include stile:policy/described@1.0.0;
        include stile:policy/validating@1.0.0;
        include stile:policy/mutating@1.0.0;
        import wasi:cli/stdout@0.2.0;
        import wasi:random/random@0.2.0;
    }
    package wasi:random@0.2.0 {
        interface random { get-random-u64: func() -> u64; }
    }
    package wasi:io@0.2.0 {
        interface error { resource error; }
        interface streams {
            use error.{error};
            variant stream-error { last-operation-failed(error), closed }
            resource output-stream { write: func(contents: list<u8>) -> result<_, stream-error>; }
        }
    }
    package wasi:cli@0.2.0 {
        interface stdout { use wasi:io/streams@0.2.0.{output-stream}; get-stdout: func() -> output-stream; }
    }";

/// Each part is a run of instructions, but for `schema`, `imports`, `functions` and `pages`. A hook's handle is `$it`.
///
/// Memory has the rule's id at 0, `/operation` at 8, `/nothing` at 24, a byte that is no UTF-8 at 32, and `ok` at 48.
/// The host may put an answer at 64.
#[derive(Clone, Debug, Default)]
pub struct Guest {
    pub schema: Option<Value>,
    pub imports: &'static str,
    pub functions: String,
    pub pages: Option<&'static str>,
    pub configure: String,
    pub after_configure: String,
    pub validate: String,
    pub after_validate: String,
    pub realloc: String,
}

impl Guest {
    pub fn validating(instructions: impl Into<String>) -> Self {
        Self { validate: instructions.into(), ..Self::default() }
    }

    pub fn component(&self) -> Vec<u8> {
        let mut module = wat::parse_str(self.text()).unwrap();
        let mut resolve = wit_parser::Resolve::default();
        resolve.push_str("policy.wit", WIT).unwrap();
        let package = resolve.push_str("guest.wit", WORLD).unwrap();
        let world = resolve.select_world(&[package], None).unwrap();
        wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
        ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
    }

    fn text(&self) -> String {
        let Self { schema, imports, functions, pages, configure, after_configure, validate, after_validate, realloc } =
            self;
        let rules = [json!({"id": "said", "description": "Tells the test something"})];
        let mut about = json!({"name": "odd", "version": "1", "hooks": ["validate"], "rules": rules});
        schema.iter().for_each(|schema| about["settings"] = schema.clone());
        let about = about.to_string();
        let (length, pages) = (about.len(), pages.unwrap_or("80"));
        format!(
            r#"(module {imports}
            (import "stile:policy/admission@1.0.0" "[method]review.json" (func $json (param i32 i32 i32 i32)))
            (import "stile:policy/admission@1.0.0" "[method]review.flat" (func $flat (param i32 i32 i32 i32)))
            (import "stile:policy/admission@1.0.0" "[method]review.log" (func $log (param i32 i32 i32)))
            (import "stile:policy/admission@1.0.0" "[method]review.violation"
                (func $violation (param i32 i32 i32 i32 i32 i32 i32)))
            (import "stile:policy/admission@1.0.0" "[resource-drop]review" (func $drop (param i32)))
            (import "stile:policy/loading@1.0.0" "[method]setup.settings" (func $settings (param i32 i32)))
            (import "stile:policy/loading@1.0.0" "[resource-drop]setup" (func $drop-setup (param i32)))
            (memory (export "memory") {pages})
            (global $free (mut i32) (i32.const 256))
            (global $count (mut i64) (i64.const 0))
            (data (i32.const 0) "said") (data (i32.const 8) "/operation") (data (i32.const 24) "/nothing\ff")
            (data (i32.const 8192) {about:?})
            (func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
                {realloc} (global.get $free) (global.set $free (i32.add (global.get $free) (local.get $size))))
            {functions}
            ;; Reports a number, as a letter for each four bits.
            (func $say (param $it i32) (param $number i32)
                (i32.store (i32.const 96) (call $letters (local.get $number)))
                (i32.store (i32.const 100) (call $letters (i32.shr_u (local.get $number) (i32.const 4))))
                (call $violation (local.get $it) (i32.const 0) (i32.const 4) (i32.const 0) (i32.const 0)
                    (i32.const 96) (i32.const 8)))
            (func $letters (param i32) (result i32)
                (i32.add (i32.and (local.get 0) (i32.const 0x0f0f0f0f)) (i32.const 0x61616161)))
            (func (export "stile:policy/describe@1.0.0#describe") (result i32)
                (i32.store (i32.const 40) (i32.const 8192)) (i32.store (i32.const 44) (i32.const {length})) (i32.const 40))
            (func (export "stile:policy/configure@1.0.0#configure") (param $it i32) (result i32)
                {configure} (call $drop-setup (local.get $it)) (i32.const 48))
            (func (export "cabi_post_stile:policy/configure@1.0.0#configure") (param i32) {after_configure})
            (func (export "stile:policy/validate@1.0.0#validate") (param $it i32) (result i32)
                {validate} (call $drop (local.get $it)) (i32.const 48))
            (func (export "cabi_post_stile:policy/validate@1.0.0#validate") (param i32) {after_validate})
            (func (export "stile:policy/mutate@1.0.0#mutate") (param $it i32) (result i32)
                (call $say (local.get $it) (i32.const 7)) (call $drop (local.get $it)) (i32.const 48)))"#
        )
    }
}
