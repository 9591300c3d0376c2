//! When a policy's `reconcile` hook runs.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Invalid, cron};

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

impl Reconcile {
    /// Whether the hook runs once for each change to a trigger.
    pub fn is_on_change(&self) -> bool {
        self.when == When::OnChange && self.schedule.is_none()
    }

    /// The schedule's first time that is later than `after`.
    pub fn next_run(&self, after: Timestamp) -> Option<Timestamp> {
        cron::next(self.schedule.as_deref()?, after).ok()
    }

    pub(crate) fn check(&self) -> Result<(), Invalid> {
        let Some(schedule) = &self.schedule else { return Ok(()) };
        let problem = match cron::next(schedule, Timestamp::UNIX_EPOCH) {
            Err(problem) => format!("expected a cron expression of five fields, such as \"0 3 * * *\": {problem}"),
            Ok(_) if self.when == When::OnChange => "a schedule takes the place of when: onChange; give one".into(),
            Ok(_) => return Ok(()),
        };
        Err(Invalid::new("/spec/reconcile/schedule", problem))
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
