//! Fuzzes the target that `STILE_FUZZ` names. Built without cargo-fuzz, it runs that target on the files given.

#![cfg_attr(fuzzing, no_main)]

mod jmespath;
#[cfg(not(fuzzing))]
mod replay;
mod targets;

use std::sync::LazyLock;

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
