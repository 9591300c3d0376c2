//! Why a resource or its module is refused.

use std::fmt::Display;

use stile_api::{Invalid, ModuleRef};
use stile_manifest::Manifest;
use stile_sandbox::LoadError;

use super::cel::place::{Located, locate, position};

/// Why a policy did not load.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", invalid.problem)]
pub struct Fault {
    pub invalid: Invalid,
    /// Whether the resource is wrong, and not the module that it names.
    pub in_resource: bool,
}

impl Fault {
    pub(super) fn in_resource(path: impl Into<String>, problem: impl Display) -> Self {
        Self { invalid: Invalid::new(path, problem.to_string()), in_resource: true }
    }

    pub(super) fn in_module(problem: impl Display) -> Self {
        Self { invalid: Invalid::new("/spec/module", problem.to_string()), in_resource: false }
    }
}

impl From<LoadError> for Fault {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Module(problem) => Self::in_module(problem),
            LoadError::NotAllowed(_) => Self::in_resource("/spec/capabilities", error),
            LoadError::Settings { path, problem } => Self::in_resource(format!("/spec/settings{path}"), problem),
        }
    }
}

/// The signers are at the pointer `base`.
pub(super) fn invalid_signer(base: &str, error: stile_signature::Error) -> Invalid {
    match error {
        stile_signature::Error::Invalid { field, reason } => {
            Invalid::new(format!("{base}{}", field.replace(['.', '['], "/").replace(']', "")), reason)
        }
        other => Invalid::new(base, other.to_string()),
    }
}

/// An error about a policy's spec, as one about the module at `place` of a WorkloadCheck.
pub fn in_module(place: usize, invalid: Invalid) -> Invalid {
    Invalid::new(invalid.path.replacen("/spec", &format!("/spec/checks/{place}"), 1), invalid.problem)
}

pub fn refuse_file(module: &ModuleRef) -> Result<(), Invalid> {
    match module {
        ModuleRef::File(_) => {
            Err(Invalid::new("/spec/module", "in a cluster a module is builtin:NAME or oci://REF, never a file"))
        }
        _ => Ok(()),
    }
}

pub fn explain(manifest: &Manifest, invalid: &Invalid) -> String {
    let text = |path: &str| manifest.doc.root().str_at(path);
    let subject = text("/kind").zip(text("/metadata/name")).map(|(kind, name)| format!("{kind} {name}: "));
    let Located { line, column, invalid } = locate(manifest, invalid);
    format!("{}:{}: {}{invalid}", manifest.source, position(line, column), subject.unwrap_or_default())
}
