//! Warnings of policies that no object could have failed.

use std::sync::Arc;

use stile_loader::Declared;
use stile_pipeline::{Mismatches, Pipeline};

/// Each starts with its place.
pub fn warnings(declared: &[Arc<Declared>], pipeline: &Pipeline) -> Vec<String> {
    let (catalog, bypassed) = (pipeline.context().catalog(), &pipeline.config().bypass_namespaces);
    let mut warnings = Vec::new();
    for loaded in pipeline.policies() {
        for mismatch in Mismatches::of(loaded, &catalog, bypassed).warnings() {
            let written = declared.iter().find(|declared| declared.name == loaded.name);
            warnings.extend(written.map(|declared| declared.explain(&mismatch.invalid)));
        }
    }
    warnings
}
