mod files;
mod limits;
mod properties;
mod structure;
mod values;

use super::parse;

/// The documents of `text` as JSON, joined by spaces.
fn json(text: impl AsRef<[u8]>) -> String {
    let manifests = parse("test.yaml", text.as_ref()).unwrap();
    manifests.iter().map(|manifest| manifest.doc.to_string()).collect::<Vec<_>>().join(" ")
}

fn error(text: impl AsRef<[u8]>) -> String {
    parse("test.yaml", text.as_ref()).map(|manifests| manifests.len()).unwrap_err().to_string()
}
