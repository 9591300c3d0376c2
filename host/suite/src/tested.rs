//! What one of Stile's own suites tests: a module, or the policies in some files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use stile_api::{ConfigSpec, Invalid, PolicySpec};
use stile_exemption::Exemption;
use stile_loader::{Declared, Fetched, Loader, Origin, resolve_paths};
use stile_manifest::Manifest;
use stile_values::Doc;
use tokio::task::block_in_place;

use super::coverage::Place;
use super::deployed::{self, Deployed};
use super::exemptions;
use super::policy_files::PolicyFiles;
use super::suite::{self, Case, outside_spec};

pub struct Tested {
    subject: Subject,
    /// One for each policy, in their order.
    pub places: Vec<Place>,
    /// What the policies' files hold besides.
    pub objects: Vec<Doc>,
}

enum Subject {
    Module { module: Fetched, name: Arc<str>, spec: Box<PolicySpec>, exemptions: Vec<Exemption> },
    Files(Box<PolicyFiles>),
}

impl Tested {
    /// Adds to `used` each file that it reads.
    pub fn read(file: &Manifest, folder: &Path, loader: &Loader, used: &mut Vec<PathBuf>) -> Result<Self, Invalid> {
        let root = file.doc.root();
        if let Some(Deployed { resources, objects }) = Deployed::read(root, &[], folder, used)? {
            if resources.policies.is_empty() {
                return Err(deployed::refuse("these files have no policy"));
            }
            let place = |declared: &Arc<Declared>| match &declared.origin {
                Origin::File(manifest) => Place::in_file(&manifest.source, manifest.line, &declared.name),
                Origin::Cluster { .. } => Place::of_module(&declared.spec.module, &file.source),
            };
            let places = resources.policies.iter().map(place).collect();
            let files = PolicyFiles::of(resources, loader).map_err(deployed::refuse)?;
            return Ok(Self { subject: Subject::Files(files.into()), places, objects });
        }
        let (mut spec, name) = (suite::spec(root)?, suite::policy_name(root)?);
        let exemptions = exemptions::read(root, name, folder, used)?;
        resolve_paths(&mut spec, folder).map_err(outside_spec)?;
        suite::use_module(&spec.module, used)?;
        let module = block_in_place(|| loader.module(&spec.module, &spec.verify, false));
        let module = module.map_err(|fault| outside_spec(fault.invalid))?;
        let places = vec![Place::of_module(&spec.module, &file.source)];
        let subject = Subject::Module { module, name: name.into(), spec: spec.into(), exemptions };
        Ok(Self { subject, places, objects: Vec::new() })
    }

    /// The case is at the pointer `at`.
    pub fn for_case(&self, case: &Case, at: &str) -> Result<PolicyFiles, Invalid> {
        match &self.subject {
            Subject::Files(_) if case.settings.is_some() => {
                Err(Invalid::new(format!("{at}/settings"), "with policies, this belongs in their files"))
            }
            Subject::Files(files) => Ok(PolicyFiles::clone(files)),
            Subject::Module { module, name, spec, exemptions } => {
                let settings = case.settings.as_ref().unwrap_or(&spec.settings).clone();
                let spec = Arc::new(PolicySpec { settings, ..PolicySpec::clone(spec) });
                let loaded = block_in_place(|| module.configure(Arc::clone(name), None, spec));
                let loaded = vec![loaded.map_err(|fault| outside_spec(fault.invalid))?];
                Ok(PolicyFiles { loaded, exemptions: exemptions.clone(), config: ConfigSpec::default() })
            }
        }
    }
}
