//! What one of Stile's own suites tests: a module, or the policies in some files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use stile_api::{ConfigSpec, Invalid, PolicySpec, read_typed};
use stile_exemption::Exemption;
use stile_loader::{Fetched, Loader, Resources, resolve_paths};
use stile_values::{Node, pointer};
use tokio::task::block_in_place;

use super::exemptions;
use super::policy_files::PolicyFiles;
use super::suite::{self, Case, outside_spec};

pub enum Tested {
    Module { module: Fetched, name: Arc<str>, spec: Box<PolicySpec>, exemptions: Vec<Exemption> },
    Files(Box<PolicyFiles>),
}

impl Tested {
    /// Adds to `used` each file that it reads.
    pub fn read(root: Node<'_>, folder: &Path, loader: &Loader, used: &mut Vec<PathBuf>) -> Result<Self, Invalid> {
        if let Some(names) = root.get("policies") {
            if let Some((key, _)) = root.entries().find(|(key, _)| !["policies", "cases"].contains(key)) {
                return Err(Invalid::new(pointer::join("", key), "with policies, this belongs in their files"));
            }
            let names: Vec<String> = read_typed(names, "/policies")?;
            let paths: Vec<PathBuf> = names.iter().map(|name| folder.join(name)).collect();
            used.extend(paths.iter().cloned());
            let refuse = |problem: String| Invalid::new("/policies", problem);
            let documents = Resources::manifests_in(&paths).map_err(|error| refuse(format!("{error:#}")))?;
            let files = PolicyFiles::load(documents, loader).map_err(refuse)?;
            if files.loaded.is_empty() {
                return Err(refuse("these files have no policy".into()));
            }
            return Ok(Self::Files(files.into()));
        }
        let (mut spec, name) = (suite::spec(root)?, suite::policy_name(root)?);
        let exemptions = exemptions::read(root, name, folder, used)?;
        resolve_paths(&mut spec, folder).map_err(outside_spec)?;
        suite::use_module(&spec.module, used)?;
        let module = block_in_place(|| loader.module(&spec.module, &spec.verify, false));
        let module = module.map_err(|fault| outside_spec(fault.invalid))?;
        Ok(Self::Module { module, name: name.into(), spec: spec.into(), exemptions })
    }

    /// The case is at the pointer `at`.
    pub fn for_case(&self, case: &Case, at: &str) -> Result<PolicyFiles, Invalid> {
        match self {
            Self::Files(_) if case.settings.is_some() => {
                Err(Invalid::new(format!("{at}/settings"), "with policies, this belongs in their files"))
            }
            Self::Files(files) => Ok(PolicyFiles::clone(files)),
            Self::Module { module, name, spec, exemptions } => {
                let settings = case.settings.as_ref().unwrap_or(&spec.settings).clone();
                let spec = Arc::new(PolicySpec { settings, ..PolicySpec::clone(spec) });
                let loaded = block_in_place(|| module.configure(Arc::clone(name), None, spec));
                let loaded = vec![loaded.map_err(|fault| outside_spec(fault.invalid))?];
                Ok(PolicyFiles { loaded, exemptions: exemptions.clone(), config: ConfigSpec::default() })
            }
        }
    }
}
