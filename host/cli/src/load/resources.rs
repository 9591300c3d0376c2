//! Stile's resources, from files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use stile_api::{ConfigSpec, Invalid, ModuleRef, PolicySpec, Resource, Spec};
use stile_object::manifest::{self, Manifest};
use stile_pipeline::{Bound, Policy};

use stile_object::text::printable;

#[derive(Default)]
pub struct Resources {
    pub policies: Vec<Declared>,
    pub config: ConfigSpec,
}

/// A policy, and where it was written.
pub struct Declared {
    pub name: String,
    pub spec: Arc<PolicySpec>,
    manifest: Manifest,
}

impl Declared {
    pub fn explain(&self, invalid: &Invalid) -> String {
        explain(&self.manifest, invalid)
    }

    pub fn bind(&self, policy: Arc<dyn Policy>) -> Bound {
        Bound { name: self.name.as_str().into(), spec: Arc::clone(&self.spec), policy }
    }
}

fn explain(manifest: &Manifest, invalid: &Invalid) -> String {
    let text = |path: &str| manifest.doc.root().str_at(path);
    let subject = text("/kind").zip(text("/metadata/name")).map(|(kind, name)| format!("{kind} {name}: "));
    format!("{}:{}: {}{invalid}", manifest.source, manifest.line_of(&invalid.path), subject.unwrap_or_default())
}

impl Resources {
    /// With no path, the embedded default.
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        if paths.is_empty() {
            return Self::from_manifests(manifest::parse("the default policies", include_bytes!("default.yaml"))?);
        }
        let mut manifests = Vec::new();
        for path in paths {
            let mut found = manifest::read(path)?;
            // A folder that Kustomize applies to the cluster holds this file too.
            if path.is_dir() {
                found.retain(|manifest| !is_kustomization(manifest));
            }
            if found.is_empty() {
                bail!("{}: no Stile resource found", printable(&path.to_string_lossy()));
            }
            manifests.extend(found);
        }
        Self::from_manifests(manifests)
    }

    fn from_manifests(manifests: Vec<Manifest>) -> Result<Self> {
        let mut resources = Self::default();
        let mut places: HashMap<String, String> = HashMap::new();
        for manifest in manifests {
            let refuse = |invalid: Invalid| anyhow::Error::msg(printable(&explain(&manifest, &invalid)));
            let Resource { name, spec } = Resource::read(manifest.doc.root()).map_err(refuse)?;
            let identity = match spec {
                Spec::ClusterWasmPolicy(_) => format!("a policy named {name}"),
                Spec::StileConfig(_) => "a StileConfig".to_owned(),
            };
            if let Some(first) = places.insert(identity.clone(), format!("{}:{}", manifest.source, manifest.line)) {
                return Err(refuse(Invalid::new("", format!("there is already {identity}, at {first}"))));
            }
            match spec {
                Spec::StileConfig(config) => resources.config = config,
                Spec::ClusterWasmPolicy(mut spec) => {
                    resolve_paths(&mut spec, &Path::new(&manifest.source).with_file_name("")).map_err(refuse)?;
                    if !spec.verify.is_empty() && !matches!(spec.module, ModuleRef::Oci(_)) {
                        let problem = "a built-in or a file has no signature to verify";
                        return Err(refuse(Invalid::new("/spec/verify", problem)));
                    }
                    resources.policies.push(Declared { name, spec: spec.into(), manifest });
                }
            }
        }
        Ok(resources)
    }
}

/// Finds the module, and reads in the keys and trust roots, that `spec` names relative to `folder`.
pub fn resolve_paths(spec: &mut PolicySpec, folder: &Path) -> Result<(), Invalid> {
    if let ModuleRef::File(path) = &mut spec.module {
        *path = folder.join(&*path).components().collect();
    }
    spec.verify.inline(folder, manifest::read_text)
}

fn is_kustomization(manifest: &Manifest) -> bool {
    Path::new(&manifest.source).file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("kustomization"))
}
