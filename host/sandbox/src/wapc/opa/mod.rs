//! The execution modes `opa` and `gatekeeper`: Rego that OPA has compiled.

mod abi;
mod builtins;
mod inventory;
mod sprintf;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};
use stile_pipeline::FailureKind;
use stile_values::Doc;
use wasmtime::{Module, Store, ensure};

use self::abi::{Builtins, Running};
use super::metadata::Mode;
use super::state::State;
use crate::meter::Stop;

pub(super) struct Program {
    module: Module,
    mode: Mode,
    builtins: Arc<Builtins>,
}

fn malformed(problem: impl std::fmt::Display) -> wasmtime::Error {
    Stop::error(FailureKind::Output, format!("its result is malformed: {problem}"))
}

impl Program {
    /// An error names the built-in functions that it needs and the host lacks.
    pub fn new(store: &mut Store<State>, module: &Module, mode: Mode) -> wasmtime::Result<Self> {
        let listed = Running::start(store, module, &Arc::default())?.builtins(store)?;
        let listed: HashMap<String, u32> = serde_json::from_str(&listed)?;
        let mut missing: Vec<&str> = listed.keys().map(String::as_str).filter(|name| !builtins::has(name)).collect();
        missing.sort_unstable();
        ensure!(missing.is_empty(), "these built-in functions of Rego are not supported: {}", missing.join(", "));
        let builtins = Arc::new(listed.into_iter().map(|(name, id)| (id, name)).collect());
        Ok(Self { module: module.clone(), mode, builtins })
    }

    /// A reply in the shape of waPC's.
    pub fn validate(&self, store: &mut Store<State>, request: &Doc, settings: &str) -> wasmtime::Result<Vec<u8>> {
        let state = store.data_mut();
        let cluster = state.cluster.as_ref().filter(|cluster| !cluster.allowed.lookup.is_empty());
        state.log.muted |= cluster.is_some_and(|cluster| cluster.allows("", "Secret"));
        let given = if self.mode == Mode::Opa { settings } else { "{}" };
        let data = match cluster {
            Some(cluster) => inventory::data(cluster, self.mode, Doc::parse(given)?.root())?.to_string(),
            None => given.to_owned(),
        };
        let input = match self.mode {
            Mode::Opa => format!(r#"{{"request":{request}}}"#),
            _ => format!(r#"{{"parameters":{settings},"review":{request}}}"#),
        };
        let results = Running::start(store, &self.module, &self.builtins)?.evaluate(store, &input, &data)?;
        let results: Value = serde_json::from_str(&results).map_err(malformed)?;
        let result = &results[0]["result"];
        let reply = if self.mode == Mode::Opa { of_response(&result["response"]) } else { of_violations(result) };
        Ok(reply?.to_string().into_bytes())
    }
}

/// From the `response` of an AdmissionReview.
fn of_response(response: &Value) -> wasmtime::Result<Value> {
    let allowed = response["allowed"].as_bool().ok_or_else(|| malformed("response.allowed is no boolean"))?;
    if allowed && !response["patch"].is_null() {
        return Err(Stop::error(FailureKind::Output, "it returned a patch, and a Rego policy cannot change objects"));
    }
    Ok(json!({"accepted": allowed, "message": response["status"]["message"], "warnings": response["warnings"]}))
}

fn of_violations(violations: &Value) -> wasmtime::Result<Value> {
    let violations = match violations {
        Value::Null => &[][..],
        Value::Array(violations) => &violations[..],
        _ => return Err(malformed("it is no set of violations")),
    };
    let mut messages: Vec<&str> = violations.iter().filter_map(|violation| violation["msg"].as_str()).collect();
    messages.sort_unstable();
    Ok(json!({"accepted": violations.is_empty(), "message": (!messages.is_empty()).then(|| messages.join(", "))}))
}
