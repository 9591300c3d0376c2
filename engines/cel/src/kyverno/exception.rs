//! A PolicyException for one of Kyverno's CEL policies.

use jiff::Timestamp;
use stile_policy::prelude::*;

use crate::settings::Named;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Exception {
    pub name: String,
    /// It matches if none of these is false.
    #[serde(default)]
    pub match_conditions: Vec<Named>,
    /// What it adds to `exceptions.allowedImages`.
    #[serde(default)]
    pub images: Vec<String>,
    /// What it adds to `exceptions.allowedValues`.
    #[serde(default)]
    pub allowed_values: Vec<String>,
    /// When it stops matching, as in RFC 3339.
    #[schemars(with = "Option<String>")]
    expires: Option<Timestamp>,
}

impl Exception {
    /// Whether it excuses from the whole policy.
    pub fn is_whole(&self) -> bool {
        self.images.is_empty() && self.allowed_values.is_empty()
    }

    pub fn has_expired(&self, review: &Review<'_>) -> bool {
        let now = || review.request().get("now").parse::<Timestamp>().ok().flatten();
        self.expires.is_some_and(|end| now().is_none_or(|now| now >= end))
    }
}
