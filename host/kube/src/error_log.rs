//! Logging a failure that goes on once, and not at each try.

use std::fmt::Display;

pub struct RepeatedErrorLog {
    /// Such as "renew the Lease".
    task: String,
    last: Option<String>,
}

impl RepeatedErrorLog {
    pub fn new(task: impl Into<String>) -> Self {
        Self { task: task.into(), last: None }
    }

    pub fn note<T, E: Display>(&mut self, result: &Result<T, E>) {
        let problem = result.as_ref().err().map(ToString::to_string);
        match &problem {
            _ if problem == self.last => {}
            Some(problem) => tracing::warn!("cannot {}, and will try again: {problem}", self.task),
            None => tracing::info!("can {} again", self.task),
        }
        self.last = problem;
    }
}
