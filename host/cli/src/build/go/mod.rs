//! Making a component of what Go's compiler gives.
//!
//! It has a single core module and no WASI, like one from Rust, so the sandbox runs `configure` once and resets its
//! instances by cards.

mod link;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use wit_component::{ComponentEncoder, StringEncoding};

/// Replaces the core module at `path`.
pub fn componentize(path: &Path) -> Result<()> {
    let mut module = link::with_wasi(&fs::read(path)?)?;
    let mut resolve = wit_parser::Resolve::default();
    let wit = concat!(include_str!("../../../../../wit/policy.wit"), include_str!("../world.wit"));
    let package = resolve.push_str("policy.wit", wit)?;
    let world = resolve.select_world(&[package], Some("policy"))?;
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    let component = ComponentEncoder::default().validate(true).module(&module).and_then(|mut encoder| encoder.encode());
    Ok(fs::write(path, component.context("cannot make a component of the policy")?)?)
}
