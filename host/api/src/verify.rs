//! Who must have signed a module.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Invalid;

/// Who must have signed the module. Any one of the signers suffices.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Verify {
    /// Public keys in PEM; in a file, also paths relative to that file.
    #[serde(default, deserialize_with = "listed")]
    pub keys: Option<Vec<String>>,
    /// Identities that sign with a Sigstore certificate.
    #[serde(default, deserialize_with = "listed")]
    pub keyless: Option<Vec<Keyless>>,
}

/// An identity, and the Sigstore instance that vouches for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Keyless {
    /// The URL of the OIDC issuer.
    pub issuer: String,
    /// The signer's email address or URI.
    pub subject: Option<String>,
    /// In place of `subject`: a pattern for the whole of it.
    pub subject_regex: Option<String>,
    /// The text of Sigstore's `trusted_root.json`; in a file, also a path relative to that file.
    pub trust_root: String,
}

/// A bare `keys:` is an empty list, so that it cannot turn verification off.
fn listed<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<Vec<T>>, D::Error> {
    Ok(Some(Option::deserialize(from)?.unwrap_or_default()))
}

impl Verify {
    /// Whether nothing is asked for. An empty list does ask, and nobody satisfies it.
    pub fn is_empty(&self) -> bool {
        self.keys.is_none() && self.keyless.is_none()
    }

    /// Replaces each path with the text that `read` finds there.
    pub fn inline(&mut self, folder: &Path, read: impl Fn(&Path) -> Result<String, String>) -> Result<(), Invalid> {
        let keys = self.keys.iter_mut().flatten().enumerate().map(|(at, key)| (format!("keys/{at}"), key));
        let roots = self.keyless.iter_mut().flatten().enumerate();
        let roots = roots.map(|(at, signer)| (format!("keyless/{at}/trustRoot"), &mut signer.trust_root));
        for (field, text) in keys.chain(roots) {
            if !text.contains(['\n', '{']) && !text.contains("-----") {
                // The text may be a secret pasted by mistake, so the error names only the field.
                let refuse =
                    |why| Invalid::new(format!("/spec/verify/{field}"), format!("cannot read the file: {why}"));
                *text = read(&folder.join(&*text)).map_err(refuse)?;
            }
        }
        Ok(())
    }
}
