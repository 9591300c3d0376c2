//! `WorkloadCheck`: the parameters of a Kueue AdmissionCheck.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Capabilities, Description, Invalid, Limits, ModuleRef, PolicySpec, Reconcile, Verify};

pub(crate) const MAX_MODULES: usize = 16;

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkloadCheckSpec {
    /// All must be ready.
    pub checks: Vec<CheckSpec>,
    #[serde(default)]
    pub retry: RetrySpec,
}

/// A module with the `check` hook, and its settings.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckSpec {
    /// `builtin:NAME` or `oci://REF`; in a file, also a path relative to that file.
    #[schemars(with = "String")]
    pub module: ModuleRef,
    /// Who must have signed the module.
    #[serde(default)]
    pub verify: Verify,
    /// The module's own settings.
    #[serde(default)]
    pub settings: serde_json::Map<String, serde_json::Value>,
    /// What one evaluation may use.
    #[serde(default)]
    pub limits: Limits,
    /// What the module may do besides reading its Workload. By default nothing, or for a built-in what it asks for.
    pub capabilities: Option<Capabilities>,
}

/// What becomes of a Workload that a module sends back to its queue.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetrySpec {
    /// After this many retries in a row it is rejected. 3 by default.
    pub limit: u32,
    /// The first wait, which doubles with each retry up to 30m. 60s by default.
    #[serde(deserialize_with = "crate::limits::duration")]
    #[schemars(with = "String", skip_serializing_if = "crate::limits::always")]
    pub backoff: Duration,
}

impl Default for RetrySpec {
    fn default() -> Self {
        Self { limit: 3, backoff: Duration::from_secs(60) }
    }
}

impl WorkloadCheckSpec {
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        if (1..=MAX_MODULES).contains(&self.checks.len()) {
            Ok(())
        } else {
            Err(Invalid::new("/spec/checks", format!("list from 1 to {MAX_MODULES} modules")))
        }
    }
}

impl CheckSpec {
    /// As a policy's spec, for the module that has `description`.
    pub fn to_policy(&self, description: &Description) -> PolicySpec {
        let is_builtin = matches!(self.module, ModuleRef::Builtin(_));
        let by_default =
            || if is_builtin { Capabilities::granting(&description.capabilities) } else { Capabilities::default() };
        PolicySpec {
            kubewarden: None,
            reconcile: Reconcile::default(),
            module: self.module.clone(),
            verify: self.verify.clone(),
            settings: self.settings.clone(),
            limits: self.limits,
            capabilities: self.capabilities.clone().unwrap_or_else(by_default),
            mode: Default::default(),
            mode_overrides: Vec::new(),
            on_error: Default::default(),
            order: 0,
            reinvocation_policy: None,
            pod_templates: Default::default(),
            existing: Default::default(),
            matching: Default::default(),
        }
    }
}
