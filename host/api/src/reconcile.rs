//! When a policy's `reconcile` hook runs.

use schemars::JsonSchema;
use serde::Deserialize;

/// When the `reconcile` hook runs, and what becomes of the objects that it made.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Reconcile {
    pub when: When,
    /// In place of `when`: a cron expression, in UTC. The hook then runs for every trigger at these times alone.
    pub schedule: Option<String>,
    /// Whether it also runs for triggers that have not changed since the policy was created.
    pub existing_triggers: bool,
    /// Whether the objects that it keeps in step are deleted when the policy is.
    pub delete_with_policy: bool,
}

impl Default for Reconcile {
    fn default() -> Self {
        Self { when: When::Always, schedule: None, existing_triggers: true, delete_with_policy: false }
    }
}

/// `always` runs it again whenever the trigger, or anything that it looked up or made, changes. `onChange` runs it
/// once for each of the `match.operations` on a trigger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum When {
    Always,
    OnChange,
}
