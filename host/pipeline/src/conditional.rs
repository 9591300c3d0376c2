//! A policy behind `match.conditions`.

use std::sync::Arc;

use stile_api::{Description, Hook};
use stile_object::Request;

use crate::{Context, Evaluation, Failure, Findings, Outcome, Policy};

pub struct Conditional {
    /// Reports a violation for each request that the policy is to see.
    pub conditions: Arc<dyn Policy>,
    pub policy: Arc<dyn Policy>,
}

/// None if the policy is to run.
fn instead(Outcome { result, elapsed }: Outcome) -> Option<Outcome> {
    let result = match result {
        Ok(findings) if findings.violations.is_empty() => Ok(Findings::default()),
        Ok(_) => return None,
        Err(Failure { kind, message }) => Err(Failure::new(kind, format!("in match.conditions, {message}"))),
    };
    Some(Outcome { result, elapsed })
}

impl Policy for Conditional {
    fn description(&self) -> &Description {
        self.policy.description()
    }

    fn evaluate(&self, hook: Hook, request: &Request, context: &Arc<dyn Context>) -> Evaluation {
        let running = match self.conditions.evaluate(Hook::Validate, request, context) {
            Evaluation::Done(outcome) => {
                return instead(outcome).map_or_else(|| self.policy.evaluate(hook, request, context), Evaluation::Done);
            }
            Evaluation::Running(running) => running,
        };
        let (policy, request, context) = (Arc::clone(&self.policy), request.clone(), Arc::clone(context));
        Evaluation::running(async move {
            match instead(running.await).map_or_else(|| policy.evaluate(hook, &request, &context), Evaluation::Done) {
                Evaluation::Done(outcome) => outcome,
                Evaluation::Running(running) => running.await,
            }
        })
    }
}
