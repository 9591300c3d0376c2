//! What a policy may do besides reading its request.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::KindPattern;

/// What the operator allows. The module must ask for it too.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Capabilities {
    /// The kinds whose objects it may read, each as `Kind` or `group/Kind`.
    #[serde(deserialize_with = "named_kinds")]
    #[schemars(with = "Vec<String>")]
    pub lookup: Vec<KindPattern>,
    /// Whether it may have the host check the signatures of images in their registries.
    pub image_signatures: bool,
}

/// A wildcard would take in Secrets, and every object of the cluster would have to be held in memory.
fn named_kinds<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<KindPattern>, D::Error> {
    let kinds = Vec::<KindPattern>::deserialize(deserializer)?;
    if kinds.iter().any(|pattern| pattern.kind.is_none()) {
        return Err(serde::de::Error::custom("name each kind; a wildcard is not allowed here"));
    }
    Ok(kinds)
}

impl Capabilities {
    /// Whether this gives a module what it needs to work at all.
    pub fn meets(&self, asked: &Capability) -> bool {
        match asked {
            Capability::ImageSignatures => self.image_signatures,
            Capability::Lookup(KindPattern { kind: None, .. }) => true,
            Capability::Lookup(KindPattern { group, kind }) => self.lookup.iter().any(|allowed| {
                allowed.kind == *kind && group.as_deref().is_none_or(|group| allowed.matches_group(group))
            }),
        }
    }
}

/// What a module asks for: `imageSignatures`, `lookup:group/Kind`, or `lookup:*` for whichever kinds
/// the operator allows.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Capability {
    Lookup(KindPattern),
    ImageSignatures,
}

impl Capability {
    /// The `capabilities` of a policy that allows this.
    pub fn as_allowed(&self) -> String {
        match self {
            Self::Lookup(kind) => format!("lookup: [{kind}]"),
            Self::ImageSignatures => "imageSignatures: true".into(),
        }
    }
}

impl TryFrom<String> for Capability {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.strip_prefix("lookup:") {
            Some(kind) => KindPattern::try_from(kind.to_owned()).map(Self::Lookup),
            None if text == "imageSignatures" => Ok(Self::ImageSignatures),
            None => Err(format!("this Stile has no capability {text:?}")),
        }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lookup(kind) => write!(f, "lookup:{kind}"),
            Self::ImageSignatures => f.write_str("imageSignatures"),
        }
    }
}
