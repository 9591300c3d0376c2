//! The Pod Security Standards. Each file in `checks/` is one rule, under Kubernetes' id for it.

mod checks;
#[cfg(test)]
mod fixtures;
mod report;
mod subject;

use std::collections::BTreeSet;

use stile_policy::prelude::*;

pub use crate::checks::RULES;
pub use crate::report::Finding;
use crate::report::Report;
use crate::subject::Subject;

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq, PartialOrd)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    Baseline,
    Restricted,
}

/// A minor version of Kubernetes 1.
#[derive(Clone, Copy, Deserialize, PartialEq, PartialOrd)]
#[serde(try_from = "String")]
pub struct Version(u32);

impl Default for Version {
    fn default() -> Self {
        Self(u32::MAX)
    }
}

impl TryFrom<String> for Version {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.strip_prefix("v1.").and_then(|minor| minor.parse().ok()) {
            Some(minor) if text == format!("v1.{minor}") => Ok(Self(minor)),
            _ if text == "latest" => Ok(Self::default()),
            _ => Err(format!("version: \"{text}\" is neither latest nor a release such as v1.30")),
        }
    }
}

/// Reports each violation of the standard.
pub fn validate(review: &Review, level: Level, version: Version) -> Result {
    let pod = Subject::new(review.pod()?, version)?;
    for check in checks::in_force(level, version) {
        report::send(review, &Report::of(check.id, check.run, &pod)?);
    }
    Ok(())
}

/// What every check of the standard finds, even one that a stricter check makes redundant, since either may be
/// excused. What is left goes to [`report`].
pub fn findings(pod: Pod<'_>, level: Level, version: Version) -> Result<Vec<Finding<'_>>> {
    let (pod, mut findings) = (Subject::new(pod, version)?, Vec::new());
    for check in checks::due(level, version) {
        findings.extend(Report::of(check.id, check.run, &pod)?);
    }
    Ok(findings)
}

/// Reports findings as violations, but for those that a stricter check also has.
pub fn report(review: &Review, findings: &[Finding<'_>]) {
    let places: BTreeSet<(&str, String)> =
        findings.iter().filter_map(|it| Some((checks::replaced_by(it.check)?, it.field.path()))).collect();
    for found in findings.chunk_by(|one, next| one.check == next.check) {
        let is_news = |it: &&Finding<'_>| !places.contains(&(it.check, it.field.path()));
        report::send(review, &found.iter().filter(is_news).cloned().collect::<Vec<_>>());
    }
}
