//! The checks, and which of them a level and version call for.

mod allow_privilege_escalation;
mod app_armor_profile;
mod capabilities_baseline;
mod capabilities_restricted;
mod host_namespaces;
mod host_path_volumes;
mod host_ports;
mod host_probes_and_host_lifecycle;
mod privileged;
mod proc_mount;
mod proc_mount_restricted;
mod restricted_volumes;
mod run_as_non_root;
mod run_as_user;
mod se_linux_options;
mod seccomp_profile_baseline;
mod seccomp_profile_restricted;
mod sysctls;
mod windows_host_process;

use stile_policy::prelude::*;

use crate::report::{Report, Run};
use crate::subject::{Scope, Subject};
use crate::{Level, Version};

const CHECKS: [Check; 19] = [
    app_armor_profile::CHECK,
    capabilities_baseline::CHECK,
    host_namespaces::CHECK,
    host_path_volumes::CHECK,
    host_ports::CHECK,
    host_probes_and_host_lifecycle::CHECK,
    privileged::CHECK,
    proc_mount::CHECK,
    se_linux_options::CHECK,
    seccomp_profile_baseline::CHECK,
    sysctls::CHECK,
    windows_host_process::CHECK,
    allow_privilege_escalation::CHECK,
    capabilities_restricted::CHECK,
    proc_mount_restricted::CHECK,
    restricted_volumes::CHECK,
    run_as_non_root::CHECK,
    run_as_user::CHECK,
    seccomp_profile_restricted::CHECK,
];

/// Each check's id and description.
pub const RULES: [(&str, &str); CHECKS.len()] = {
    let mut rules = [("", ""); CHECKS.len()];
    let mut index = 0;
    while index < rules.len() {
        rules[index] = (CHECKS[index].id, CHECKS[index].description);
        index += 1;
    }
    rules
};

pub struct Check {
    pub id: &'static str,
    pub run: Run,
    description: &'static str,
    level: Level,
    since: Version,
    /// The id of a baseline check that this one makes redundant.
    replaces: Option<&'static str>,
}

impl Check {
    const fn baseline(id: &'static str, description: &'static str, run: Run) -> Self {
        Self { id, run, description, level: Level::Baseline, since: Version(0), replaces: None }
    }

    const fn restricted(id: &'static str, description: &'static str, run: Run) -> Self {
        Self { level: Level::Restricted, ..Self::baseline(id, description, run) }
    }

    const fn since(self, minor: u32) -> Self {
        Self { since: Version(minor), ..self }
    }

    const fn replacing(self, weaker: &Self) -> Self {
        Self { replaces: Some(weaker.id), ..self }
    }
}

pub fn due(level: Level, version: Version) -> impl Iterator<Item = &'static Check> + Clone {
    CHECKS.iter().filter(move |check| check.level <= level && check.since <= version)
}

/// The id of the check that the check `id` makes redundant.
pub fn replaced_by(id: &str) -> Option<&'static str> {
    CHECKS.iter().find(|check| check.id == id)?.replaces
}

pub fn in_force(level: Level, version: Version) -> Vec<&'static Check> {
    let due = due(level, version);
    let replaced: Vec<&str> = due.clone().filter_map(|check| check.replaces).collect();
    due.filter(|check| !replaced.contains(&check.id)).collect()
}

/// AppArmor and seccomp profiles have the same shape, and the same two safe types.
fn require_confined_profiles<'r>(pod: &Subject<'r>, report: &mut Report<'r>, key: &'static str) -> Result {
    for scope in pod.scopes() {
        let profile = scope.context.get(key);
        let kind = profile.get("type");
        if profile.is_set()? && !matches!(kind.str()?, Some("RuntimeDefault" | "Localhost")) {
            report.add(scope, kind, &format!("set securityContext.{key}.type to RuntimeDefault or Localhost"));
        }
    }
    Ok(())
}
