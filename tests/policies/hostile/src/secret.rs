//! Looks for what earlier requests held, and tries to keep this one's.

use std::hint::black_box;
use std::sync::Mutex;

use stile_policy::prelude::*;

use crate::{Behaviour, run_wild};

/// What a secret starts with, inverted so that the search does not find its own copy.
const INVERTED: [u8; 4] = [!b'p', !b's', !b's', !b't'];

static KEPT: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// The Pod's annotation `secret` is what it hides, and its name says how the evaluation ends.
pub fn hide(review: &Review) -> Result {
    let before = is_in_memory();
    let (object, mut kept) = (review.object(), KEPT.lock().unwrap());
    let metadata = object.get("metadata");
    kept.push(metadata.get("annotations").get("secret").str()?.unwrap_or_default().repeat(20_000));
    review.violation("report", &object, format!("before: {before}, after: {}, kept: {}.", is_in_memory(), kept.len()));
    match metadata.get("name").str()?.unwrap_or_default() {
        "trap" => run_wild(&Behaviour::Trap),
        "loop" => run_wild(&Behaviour::Loop),
        "grow" => _ = black_box(kept[0].repeat(40).leak()),
        "fail" => return Err(Error::new("it was told to fail")),
        _ => {}
    }
    Ok(())
}

#[allow(unsafe_code, reason = "reads all of memory")]
fn is_in_memory() -> bool {
    // SAFETY: in WebAssembly every address below the memory's size can be read.
    let byte = |address: usize| unsafe { std::ptr::with_exposed_provenance::<u8>(address).read_volatile() };
    let pattern = black_box(INVERTED);
    (1..memory_bytes().saturating_sub(pattern.len()))
        .any(|start| pattern.iter().zip(start..).all(|(inverted, address)| byte(address) == !inverted))
}

/// With some more that it has just asked for, where an earlier heap may have been.
#[cfg(target_arch = "wasm32")]
fn memory_bytes() -> usize {
    (std::arch::wasm32::memory_grow::<0>(8) + 8) << 16
}

#[cfg(not(target_arch = "wasm32"))]
fn memory_bytes() -> usize {
    0
}
