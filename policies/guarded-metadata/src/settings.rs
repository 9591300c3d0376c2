//! Which keys are guarded, and who may write them.

use stile_policy::prelude::*;

/// Kubernetes' controllers that copy metadata from what someone else wrote, which was judged then.
const COPIERS: [&str; 11] = [
    "cronjob-controller",
    "daemon-set-controller",
    "deployment-controller",
    "endpoint-controller",
    "endpointslice-controller",
    "endpointslicemirroring-controller",
    "ephemeral-volume-controller",
    "job-controller",
    "replicaset-controller",
    "replication-controller",
    "statefulset-controller",
];

pub const GRANT: &str = "stile.dev/grant";
/// The API server and Stile write these into anyone's request, and nobody can forge them.
const NEVER_GUARDED: [(Part, &str); 3] = [
    (Part::Labels, "kubernetes.io/metadata.name"),
    (Part::Annotations, GRANT),
    (Part::Annotations, "stile.dev/grant-history"),
];

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The keys of the guarded labels. `*` stands for anything, here and in the other settings.
    labels: Vec<String>,
    /// The keys of the guarded annotations.
    annotations: Vec<String>,
    /// The users who may write them, besides Kubernetes' controllers.
    users: Vec<String>,
    /// The groups whose members may write them.
    groups: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Labels,
    Annotations,
}

impl Part {
    pub const BOTH: [Self; 2] = [Self::Labels, Self::Annotations];

    /// In the metadata, and as a rule.
    pub fn name(self) -> &'static str {
        match self {
            Self::Labels => "labels",
            Self::Annotations => "annotations",
        }
    }

    pub fn noun(self) -> &'static str {
        self.name().trim_end_matches('s')
    }
}

impl Settings {
    pub fn check(&self) -> Result {
        let is_key_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./*".contains(&byte);
        let mut keys = self.labels.iter().chain(&self.annotations).peekable();
        if keys.peek().is_none() {
            return Err(Error::new("name at least one key in labels or annotations"));
        }
        match keys.find(|key| key.is_empty() || !key.bytes().all(is_key_byte)) {
            Some(key) => Err(Error::new(format!("{key:?} is not a key; give no value, and no pattern but *"))),
            None => Ok(()),
        }
    }

    pub fn guards(&self, part: Part, key: &str) -> bool {
        let patterns = if part == Part::Labels { &self.labels } else { &self.annotations };
        any_matches(patterns, key) && !NEVER_GUARDED.contains(&(part, key))
    }

    pub fn allows(&self, user: &str, groups: &[&str]) -> bool {
        user.strip_prefix("system:serviceaccount:kube-system:").is_some_and(|name| COPIERS.contains(&name))
            || user == "system:kube-controller-manager"
            || any_matches(&self.users, user)
            || groups.iter().any(|group| any_matches(&self.groups, group))
    }

    /// The subject of a sentence that goes on with "may".
    pub fn who(&self) -> String {
        let users = self.users.iter().map(|user| format!("user {user}"));
        let all: Vec<String> = users.chain(self.groups.iter().map(|group| format!("group {group}"))).collect();
        if all.is_empty() { "nobody".into() } else { format!("only {}", all.join(" or ")) }
    }
}

fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| {
        let mut parts = pattern.split('*');
        let Some(rest) = name.strip_prefix(parts.next().unwrap_or_default()) else { return false };
        let Some(last) = parts.next_back() else { return rest.is_empty() };
        parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)).is_some_and(|rest| rest.ends_with(last))
    })
}
