//! A look into a core module before it is compiled. What is malformed reads as absent.

use wasmparser::{Parser, Payload};

pub(super) fn custom<'a>(wasm: &'a [u8], name: &str) -> Option<&'a [u8]> {
    payloads(wasm).find_map(|payload| match payload {
        Payload::CustomSection(section) if section.name() == name => Some(section.data()),
        _ => None,
    })
}

pub(super) fn exports(wasm: &[u8], name: &str) -> bool {
    payloads(wasm).any(|payload| match payload {
        Payload::ExportSection(section) => section.into_iter().map_while(Result::ok).any(|export| export.name == name),
        _ => false,
    })
}

/// None for a component, whose modules are its own affair.
fn payloads(wasm: &[u8]) -> impl Iterator<Item = Payload<'_>> {
    Parser::is_core_wasm(wasm).then(|| Parser::new(0).parse_all(wasm)).into_iter().flatten().map_while(Result::ok)
}
