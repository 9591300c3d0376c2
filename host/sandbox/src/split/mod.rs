//! Rewriting components: one of a single core module is taken apart, so that the module can run alone, and any other
//! is made resettable.

mod barrier;
mod glue;
mod resettable;
mod sections;
mod single_module;
mod wiring;

pub(crate) use self::barrier::{CARD_BYTES, SPILL_BYTES};
pub(crate) use self::resettable::{RESTORE, SAVE, make_resettable};
pub(crate) use self::sections::{MEMORY, memory_export, memory_of};
pub use self::single_module::SingleModuleComponent;
pub(crate) use self::single_module::{CARD_TABLE_BYTES, CARDS, GLOBAL, PAGE_BYTES, PAGES};

const WIT: &str = include_str!("../../../../wit/policy.wit");

/// An error unless the component is valid, and all that it imports and exports has the type that the WIT gives it.
/// Wasmtime checks as much when it links and calls a component, and cannot for a core module.
pub(crate) fn ensure_fits_wit(component: &[u8], exports: &[&str]) -> wasmtime::Result<()> {
    let exports: String = exports.iter().map(|name| format!("export {name};")).collect();
    let world = format!("package stile:host; world split {{ include stile:policy/imports@1.0.0; {exports} }}");
    let mut resolve = wit_parser::Resolve::default();
    let checked = resolve.push_str("policy.wit", WIT).and_then(|_| {
        let package = resolve.push_str("split.wit", &world)?;
        wit_component::targets(&resolve, resolve.select_world(&[package], None)?, component)
    });
    checked.map_err(wasmtime::Error::from_anyhow)
}
