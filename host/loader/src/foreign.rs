//! Other projects' policies among the files, as the Stile resources that they stand for.

use std::collections::HashSet;

use stile_api::{Invalid, ModuleRef, Resource, Spec};
use stile_import::{Conversion, Converted};
use stile_manifest::Manifest;
use stile_object::catalog::Catalog;
use stile_object::text::printable;
use stile_pipeline::Mismatches;
use stile_values::{Doc, Node};

use super::fault::explain;
use super::modules::Loader;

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
                        tracing::warn!("{}", printable(&explain(&manifest, &Invalid::new("", loss))));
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

/// Loads each resource, since an interpreter may yet refuse what a rule calls. Nothing is pulled.
pub fn prove(mut converted: Converted, loader: &Loader, names: &mut HashSet<String>) -> Result<Converted, Invalid> {
    for made in &converted.resources {
        let Resource { name, spec } = Resource::read(Doc::from(made.clone()).root())?;
        if !names.insert(format!("{} {} {name}", made["kind"], made["metadata"]["namespace"])) {
            return Err(Invalid::new("/metadata/name", format!("an earlier one also becomes {name}; rename one")));
        }
        let Spec::Policy { team, spec } = spec else { continue };
        let module = match spec.module {
            ModuleRef::Builtin(_) => loader.module(&spec.module, &spec.verify, false),
            ModuleRef::Oci(_) => continue,
            ModuleRef::File(_) => {
                return Err(Invalid::new(
                    "/spec/module",
                    "a cluster cannot load a file; push the module to a registry",
                ));
            }
        };
        let loaded = module.and_then(|module| module.configure(name.into(), team.map(Into::into), spec.into()));
        let loaded = loaded.map_err(|fault| without_path(fault.invalid))?;
        let mismatches = Mismatches::of(&loaded, &Catalog::default(), &[]).warnings();
        converted.notes.extend(mismatches.map(|mismatch| mismatch.invalid.problem));
    }
    Ok(converted)
}

/// The original has other fields, so only the place of an expression in the settings is of use.
fn without_path(Invalid { path, problem }: Invalid) -> Invalid {
    match path.strip_prefix("/spec/settings").filter(|path| path.ends_with("xpression")) {
        Some(path) => Invalid::new("", Invalid::new(path, problem).to_string()),
        None => Invalid::new("", problem),
    }
}
