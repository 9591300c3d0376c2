//! Fuzzes the target that `STILE_FUZZ` names. Built without cargo-fuzz, it runs that target on the files given.

#![cfg_attr(fuzzing, no_main)]

#[cfg(not(fuzzing))]
mod replay;
mod targets;

// These are private to their crates, so they are compiled again here.
#[allow(dead_code, unused_imports, reason = "only the parser, and the calls that it folds, are fuzzed")]
#[path = "../../policies/cel/src"]
mod cel {
    pub mod input;
    pub mod library;
    pub mod operators;
    pub mod syntax;
    pub mod value;
}

use std::sync::LazyLock;

use self::cel::{input, library, operators, syntax, value};

static TARGET: LazyLock<targets::Target> = LazyLock::new(|| {
    let wanted = std::env::var("STILE_FUZZ").unwrap_or_default();
    let found = targets::ALL.into_iter().find(|(name, _)| *name == wanted);
    found.unwrap_or_else(|| panic!("set STILE_FUZZ to one of {:?}", targets::ALL.map(|(name, _)| name))).1
});

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    TARGET(bytes);
});

#[cfg(not(fuzzing))]
fn main() -> anyhow::Result<()> {
    replay::run(*TARGET)
}
