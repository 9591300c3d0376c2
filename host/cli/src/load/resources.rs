//! Stile's resources, from files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use stile_api::{ConfigSpec, Invalid, ModuleRef, PolicySpec, Resource, Spec, team};
use stile_object::manifest::{self, Manifest};
use stile_object::text::printable;
use stile_pipeline::{Bound, Policy};

use super::modules::verifier;

#[derive(Clone, Default)]
pub struct Resources {
    pub policies: Vec<Arc<Declared>>,
    pub config: Option<ConfigSpec>,
}

/// A policy, and where it was written.
pub struct Declared {
    /// For a WasmPolicy, `namespace/name`.
    pub name: Arc<str>,
    pub team: Option<Arc<str>>,
    pub spec: Arc<PolicySpec>,
    pub origin: Origin,
}

pub enum Origin {
    File(Manifest),
    Cluster { last_good: Option<LastGood> },
}

/// What a resource's status remembers.
pub struct LastGood {
    pub spec: Arc<PolicySpec>,
    pub digest: Option<String>,
}

impl Declared {
    pub fn new(name: &str, team: Option<&str>, spec: Arc<PolicySpec>, origin: Origin) -> Self {
        Self { name: policy_name(name, team).into(), team: team.map(Into::into), spec, origin }
    }

    pub fn explain(&self, invalid: &Invalid) -> String {
        match &self.origin {
            Origin::File(manifest) => explain(manifest, invalid),
            Origin::Cluster { .. } => format!("policy {}: {invalid}", self.name),
        }
    }

    pub fn is_from_file(&self) -> bool {
        matches!(self.origin, Origin::File(_))
    }

    pub fn bind(&self, policy: Arc<dyn Policy>) -> Bound {
        Bound { name: Arc::clone(&self.name), team: self.team.clone(), spec: Arc::clone(&self.spec), policy }
    }
}

pub fn policy_name(name: &str, team: Option<&str>) -> String {
    team.map_or_else(|| name.to_owned(), |team| format!("{team}/{name}"))
}

fn explain(manifest: &Manifest, invalid: &Invalid) -> String {
    let text = |path: &str| manifest.doc.root().str_at(path);
    let subject = text("/kind").zip(text("/metadata/name")).map(|(kind, name)| format!("{kind} {name}: "));
    format!("{}:{}: {}{invalid}", manifest.source, manifest.line_of(&invalid.path), subject.unwrap_or_default())
}

impl Resources {
    /// With no path, the embedded default.
    pub fn read_or_default(paths: &[PathBuf]) -> Result<Self> {
        if paths.is_empty() {
            return Self::from_manifests(manifest::parse("the default policies", include_bytes!("default.yaml"))?);
        }
        Self::read(paths)?.checked()
    }

    /// Refuses a team's module from a registry that the StileConfig does not list.
    pub fn checked(self) -> Result<Self> {
        let config = self.config.clone().unwrap_or_default();
        for declared in self.policies.iter().filter(|declared| declared.team.is_some()) {
            if let Err(invalid) = team::check_registry(&declared.spec, &config) {
                bail!("{}", printable(&declared.explain(&invalid)));
            }
        }
        Ok(self)
    }

    pub fn read(paths: &[PathBuf]) -> Result<Self> {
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
            let identity = match &spec {
                Spec::Policy { team, .. } => format!("a policy named {}", policy_name(&name, team.as_deref())),
                Spec::Config(_) => "a StileConfig".to_owned(),
            };
            if let Some(first) = places.insert(identity.clone(), format!("{}:{}", manifest.source, manifest.line)) {
                return Err(refuse(Invalid::new("", format!("there is already {identity}, at {first}"))));
            }
            match spec {
                Spec::Config(config) => resources.config = Some(config),
                Spec::Policy { team, mut spec } => {
                    resolve_paths(&mut spec, &Path::new(&manifest.source).with_file_name("")).map_err(refuse)?;
                    if !matches!(spec.module, ModuleRef::Oci(_)) {
                        verifier(&spec.module, &spec.verify).map_err(|fault| refuse(fault.invalid))?;
                    }
                    let declared = Declared::new(&name, team.as_deref(), spec.into(), Origin::File(manifest));
                    resources.policies.push(Arc::new(declared));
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
