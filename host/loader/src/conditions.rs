//! `match.conditions`, which `builtin:cel` decides in the sandbox.

use std::sync::Arc;

use serde_json::{Map, json};
use stile_api::PolicySpec;
use stile_pipeline::{Conditional, Policy};
use stile_sandbox::{LoadError, WasmPolicy};

use super::builtins::Builtins;
use super::fault::Fault;

pub fn around(
    policy: Arc<dyn Policy>,
    builtins: &Builtins,
    name: &str,
    team: Option<&str>,
    spec: &PolicySpec,
) -> Result<Arc<dyn Policy>, Fault> {
    if spec.matching.conditions.is_empty() {
        return Ok(policy);
    }
    let settings = Map::from_iter([
        ("matchConditions".to_owned(), json!(spec.matching.conditions)),
        ("validations".to_owned(), json!([])),
        ("conditionsOnly".to_owned(), json!(true)),
    ]);
    let spec = PolicySpec { settings, ..spec.clone() };
    match WasmPolicy::new(&*builtins.module("cel")?, name, team, &spec) {
        Ok(conditions) => Ok(Arc::new(Conditional { conditions: Arc::new(conditions), policy })),
        Err(LoadError::Settings { problem, .. }) => Err(Fault::in_resource("/spec/match/conditions", problem)),
        Err(other) => Err(other.into()),
    }
}
