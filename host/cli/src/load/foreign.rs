//! Other projects' policies among the files, as the Stile resources that they stand for.

use stile_api::Invalid;
use stile_import::Conversion;
use stile_manifest::Manifest;
use stile_object::text::printable;
use stile_values::{Doc, Node};

/// A Stile resource, or why there is none, and where that was written.
pub struct Written {
    pub manifest: Manifest,
    /// None if the manifest is the resource.
    pub converted: Option<Result<Doc, Invalid>>,
}

pub fn conversions(manifests: &[Manifest]) -> Vec<Conversion> {
    stile_import::convert(&manifests.iter().map(|manifest| manifest.doc.root()).collect::<Vec<Node<'_>>>())
}

/// In the order of the files. What a conversion loses is logged.
pub fn as_resources(manifests: Vec<Manifest>) -> Vec<Written> {
    let (mut conversions, mut all) = (conversions(&manifests).into_iter().peekable(), Vec::new());
    for (place, manifest) in manifests.into_iter().enumerate() {
        while let Some(conversion) = conversions.next_if(|conversion| conversion.document == place) {
            let written = |converted| Written { manifest: manifest.clone(), converted: Some(converted) };
            match conversion.result {
                Err(invalid) => all.push(written(Err(invalid))),
                Ok(converted) => {
                    for loss in &converted.losses {
                        tracing::warn!("{}", printable(&super::resources::explain(&manifest, &Invalid::new("", loss))));
                    }
                    all.extend(converted.resources.into_iter().map(|resource| written(Ok(resource.into()))));
                }
            }
        }
        if !stile_import::is_foreign(manifest.doc.root()) {
            all.push(Written { manifest, converted: None });
        }
    }
    all
}
