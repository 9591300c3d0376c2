//! What a policy may do besides reading its request.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::KindPattern;

/// What the operator allows. The module must ask for it too.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Capabilities {
    /// The kinds whose objects it may read, each as `Kind`, `group/Kind` or `group/plural`.
    #[serde(deserialize_with = "kinds_or_resources")]
    #[schemars(with = "Vec<String>")]
    pub lookup: Vec<KindPattern>,
    /// Whether it may have the host check the signatures of images in their registries.
    pub image_signatures: bool,
    /// Whether it may read the manifests and configurations of images from their registries.
    pub image_metadata: bool,
    /// The kinds whose objects its `reconcile` hook may have made, changed or deleted.
    #[serde(deserialize_with = "kinds_or_resources")]
    #[schemars(with = "Vec<String>")]
    pub write: Vec<KindPattern>,
    /// Whether it may ask the cluster what someone is allowed to do.
    pub authorizer: bool,
    /// For a WorkloadCheck: whether it may learn what the ordinary policies would say to the Workload's Pods.
    pub pod_policies: bool,
    /// For a WorkloadCheck: the kinds of which it may have objects made in the Workload's namespace.
    #[serde(deserialize_with = "named_kinds")]
    #[schemars(with = "Vec<String>")]
    pub create: Vec<KindPattern>,
}

/// A wildcard would take in Secrets, and every object of the cluster would have to be held in memory.
pub(crate) fn named_kinds<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<KindPattern>, D::Error> {
    without_wildcards(Vec::deserialize(deserializer)?)
}

fn without_wildcards<E: serde::de::Error>(kinds: Vec<KindPattern>) -> Result<Vec<KindPattern>, E> {
    if kinds.iter().any(|pattern| pattern.kind.is_none()) {
        return Err(E::custom("name each kind; a wildcard is not allowed here"));
    }
    Ok(kinds)
}

fn kinds_or_resources<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<KindPattern>, D::Error> {
    #[derive(Deserialize)]
    #[serde(try_from = "String")]
    struct Entry(KindPattern);

    impl TryFrom<String> for Entry {
        type Error = String;

        fn try_from(text: String) -> Result<Self, String> {
            KindPattern::of_resource(&text).map_or_else(|| text.try_into(), Ok).map(Self)
        }
    }

    without_wildcards(Vec::<Entry>::deserialize(deserializer)?.into_iter().map(|entry| entry.0).collect())
}

impl Capabilities {
    /// All that a module cannot work without.
    pub fn granting(asked: &[Capability]) -> Self {
        let mut granted = Self::default();
        for capability in asked {
            match capability {
                Capability::ImageSignatures => granted.image_signatures = true,
                Capability::Authorizer | Capability::ImageMetadata | Capability::OptionalImageSignatures => {}
                Capability::Write(pattern) => granted.write.extend(pattern.kind.is_some().then(|| pattern.clone())),
                Capability::PodPolicies => granted.pod_policies = true,
                Capability::Lookup(pattern) => granted.lookup.extend(pattern.kind.is_some().then(|| pattern.clone())),
                Capability::Create(pattern) => granted.create.extend(pattern.kind.is_some().then(|| pattern.clone())),
            }
        }
        granted
    }

    /// Whether this gives a module what it needs to work at all.
    pub fn meets(&self, asked: &Capability) -> bool {
        let lists = |listed: &[KindPattern], KindPattern { group, kind }: &KindPattern| {
            let is_it = |allowed: &KindPattern| {
                kind.as_deref().is_some_and(|kind| allowed.matches_kind(kind))
                    && group.as_deref().is_none_or(|group| allowed.matches_group(group))
            };
            kind.is_none() || listed.iter().any(is_it)
        };
        match asked {
            Capability::ImageSignatures => self.image_signatures,
            // Whether an engine asks depends on its settings.
            Capability::Authorizer | Capability::ImageMetadata | Capability::OptionalImageSignatures => true,
            Capability::Write(pattern) => lists(&self.write, pattern),
            Capability::PodPolicies => self.pod_policies,
            Capability::Lookup(pattern) => lists(&self.lookup, pattern),
            Capability::Create(pattern) => lists(&self.create, pattern),
        }
    }
}

/// What a module asks for: `imageSignatures`, `imageMetadata`, `authorizer`, `podPolicies`, `lookup:group/Kind`,
/// `write:group/Kind` or `create:group/Kind`. In place of a kind, `*` stands for whichever the operator allows.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Capability {
    Lookup(KindPattern),
    ImageSignatures,
    /// `imageSignatures:optional`, for a module that loads without it.
    OptionalImageSignatures,
    ImageMetadata,
    Write(KindPattern),
    Authorizer,
    PodPolicies,
    Create(KindPattern),
}

impl Capability {
    pub fn is_for_checks(&self) -> bool {
        matches!(self, Self::PodPolicies | Self::Create(_))
    }

    /// The `capabilities` of a policy that allows this.
    pub fn as_allowed(&self) -> String {
        match self {
            Self::Lookup(kind) => format!("lookup: [{kind}]"),
            Self::ImageSignatures | Self::OptionalImageSignatures => "imageSignatures: true".into(),
            Self::ImageMetadata => "imageMetadata: true".into(),
            Self::Write(kind) => format!("write: [{kind}]"),
            Self::Authorizer => "authorizer: true".into(),
            Self::PodPolicies => "podPolicies: true".into(),
            Self::Create(kind) => format!("create: [{kind}]"),
        }
    }
}

impl TryFrom<String> for Capability {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once(':') {
            Some(("lookup", kind)) => KindPattern::try_from(kind.to_owned()).map(Self::Lookup),
            Some(("create", kind)) => KindPattern::try_from(kind.to_owned()).map(Self::Create),
            None if text == "imageSignatures" => Ok(Self::ImageSignatures),
            Some(("imageSignatures", "optional")) => Ok(Self::OptionalImageSignatures),
            Some(("write", kind)) => KindPattern::try_from(kind.to_owned()).map(Self::Write),
            None if text == "imageMetadata" => Ok(Self::ImageMetadata),
            None if text == "authorizer" => Ok(Self::Authorizer),
            None if text == "podPolicies" => Ok(Self::PodPolicies),
            _ => Err(format!("this Stile has no capability {text:?}")),
        }
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Lookup(kind) => write!(f, "lookup:{kind}"),
            Self::ImageSignatures => f.write_str("imageSignatures"),
            Self::OptionalImageSignatures => f.write_str("imageSignatures:optional"),
            Self::ImageMetadata => f.write_str("imageMetadata"),
            Self::Write(kind) => write!(f, "write:{kind}"),
            Self::Authorizer => f.write_str("authorizer"),
            Self::PodPolicies => f.write_str("podPolicies"),
            Self::Create(kind) => write!(f, "create:{kind}"),
        }
    }
}
