//! A cleanup policy, for which each object that it matches is a trigger.

use serde::Deserialize;
use stile_jmespath::Error;
use stile_policy::{Target, Writes};

use super::text;
use crate::conditions::Conditions;
use crate::context::failed;
use crate::variables::Variables;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Cleanup {
    conditions: Conditions,
    propagation_policy: Option<String>,
}

impl Cleanup {
    pub fn run<'a>(&'a self, home: Option<&str>, variables: &Variables<'a>, writes: &mut Writes) -> Result<(), Error> {
        let object = variables.review.object().raw().map_err(failed)?;
        if object.is_null() || home.is_some_and(|home| home != text(object, "/metadata/namespace")) {
            return Ok(());
        }
        variables.target.set(Some(object));
        if variables.with_env(|env| self.conditions.hold(env))? {
            writes.delete(Target::of(object), self.propagation_policy.as_deref());
        }
        Ok(())
    }
}
