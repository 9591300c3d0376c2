//! Which requests a policy sees.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Invalid, KindPattern, LabelSelector};

const MAX_RULE_NAMES: usize = 256;

/// A request must meet every condition given.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Match {
    /// `Kind`, `group/Kind` or `*`. The module's own by default.
    #[schemars(with = "Vec<String>")]
    pub kinds: Vec<KindPattern>,
    /// Subresources to see besides the resource itself, or `*`. The module's own by default.
    #[serde(deserialize_with = "subresources")]
    pub subresources: Vec<String>,
    /// The module's own by default, and CONNECT for a kind or a subresource that comes with nothing else.
    pub operations: Vec<Operation>,
    /// Narrows `kinds` to these resources, and has their objects converted to a version that is listed.
    pub resource_rules: Vec<ResourceRule>,
    /// Names, in which `*` stands for anything.
    pub namespaces: Vec<Glob>,
    /// Names, in which `*` stands for anything.
    pub exclude_namespaces: Vec<Glob>,
    /// Labels of the Namespace.
    pub namespace_selector: LabelSelector,
    /// Labels of the old or the new object.
    pub object_selector: LabelSelector,
    /// CEL, as in a webhook's `matchConditions`, for what the other fields cannot say.
    pub conditions: Vec<MatchCondition>,
}

/// Resources, as in a webhook's rule. `*` in a list stands for all.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ResourceRule {
    pub api_groups: Vec<String>,
    pub api_versions: Vec<String>,
    pub resources: Vec<String>,
}

fn lists(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| listed == name || listed == "*")
}

impl ResourceRule {
    pub fn names(&self, group: &str, resource: &str) -> bool {
        lists(&self.api_groups, group) && lists(&self.resources, resource)
    }

    pub fn has_version(&self, version: &str) -> bool {
        lists(&self.api_versions, version)
    }

    pub(crate) fn check(&self, path: &str) -> Result<(), Invalid> {
        for (field, names) in
            [("apiGroups", &self.api_groups), ("apiVersions", &self.api_versions), ("resources", &self.resources)]
        {
            let problem = if names.is_empty() {
                "list at least one, or *".to_owned()
            } else if names.len() > MAX_RULE_NAMES {
                format!("the limit is {MAX_RULE_NAMES} entries")
            } else if let Some(name) = names.iter().find(|name| name.contains('/')) {
                format!("{name:?} has a slash; a subresource goes in match.subresources")
            } else {
                continue;
            };
            return Err(Invalid::new(format!("{path}/{field}"), problem));
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MatchCondition {
    pub name: String,
    pub expression: String,
}

fn subresources<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let names = Vec::<String>::deserialize(deserializer)?;
    match names.iter().find(|name| name.contains('/')) {
        Some(name) => {
            Err(serde::de::Error::custom(format!("{name:?} is not a subresource; write exec, not pods/exec")))
        }
        None => Ok(names),
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

impl Operation {
    pub const ALL: [Self; 4] = [Self::Create, Self::Update, Self::Delete, Self::Connect];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Connect => "CONNECT",
        }
    }
}

/// A name in which `*` stands for any run of characters.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Glob(pub String);

impl Glob {
    pub fn matches(&self, name: &str) -> bool {
        let Some((head, wild)) = self.0.split_once('*') else { return self.0 == name };
        let (middle, tail) = wild.rsplit_once('*').unwrap_or(("", wild));
        let between = name.strip_prefix(head).and_then(|rest| rest.strip_suffix(tail));
        between.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
    }

    /// Refuses one that no namespace could match, such as a regular expression.
    pub(crate) fn check_namespaces(globs: &[Self], path: &str) -> Result<(), Invalid> {
        let can_match = |Self(glob): &Self| {
            !glob.is_empty() && glob.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'*'))
        };
        let problem = "a namespace has lower-case letters, digits and '-'; the only wildcard is *";
        globs
            .iter()
            .position(|glob| !can_match(glob))
            .map_or(Ok(()), |at| Err(Invalid::new(format!("{path}/{at}"), problem)))
    }

    /// Two patterns with wildcards share a name whenever their ends agree.
    pub fn may_overlap(&self, other: &Self) -> bool {
        match self.ends().zip(other.ends()) {
            Some(((head, tail), (other_head, other_tail))) => {
                (head.starts_with(other_head) || other_head.starts_with(head))
                    && (tail.ends_with(other_tail) || other_tail.ends_with(tail))
            }
            None => self.matches(&other.0) || other.matches(&self.0),
        }
    }

    fn ends(&self) -> Option<(&str, &str)> {
        Some((self.0.split_once('*')?.0, self.0.rsplit_once('*')?.1))
    }

    pub fn any_matches(globs: &[Self], name: &str) -> bool {
        globs.iter().any(|glob| glob.matches(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_whole_names() {
        for (glob, name, expected) in [
            ("team-*", "team-a", true),
            ("team-*", "my-team-a", false),
            ("*-prod", "a-prod", true),
            ("a*b*c", "abc", true),
            ("a*b*c", "ac", false),
            ("ab*ba", "aba", false),
            ("team", "team-a", false),
        ] {
            assert_eq!(Glob(glob.into()).matches(name), expected, "{glob} on {name}");
        }
    }

    #[test]
    fn kinds_match_by_group_when_one_is_given() {
        let pattern = |text: &str| KindPattern::try_from(text.to_owned());
        assert!(pattern("Service").unwrap().matches("serving.knative.dev", "Service"));
        assert!(!pattern("core/Service").unwrap().matches("serving.knative.dev", "Service"));
        assert!(pattern("apps/*").unwrap().matches("apps", "Deployment"));
        assert!(pattern("apps/v1/Deployment").is_err() && pattern("Pod/exec").is_err());
    }
}
