//! What one check found, as a violation per container and per field of the Pod itself.

use stile_policy::prelude::*;

use crate::subject::Scope;

#[derive(Default)]
pub struct Report<'r> {
    violations: Vec<(Field<'r>, String)>,
    /// The path of the container that the last violation is about.
    last_container: Option<String>,
}

impl<'r> Report<'r> {
    /// `demand` completes a sentence such as `container "web" must …`.
    pub fn add(&mut self, scope: &Scope<'r>, field: Field<'r>, demand: &str) {
        let path = scope.container.as_ref().map(|container| container.path());
        match (&scope.container, self.violations.last_mut()) {
            (Some(_), Some((_, message))) if path == self.last_container => message.extend([", and must ", demand]),
            (Some(container), _) => self.violations.push((field, format!("{container} must {demand}"))),
            (None, _) => self.violations.push((field, format!("the Pod must {demand}"))),
        }
        self.last_container = path;
    }

    pub fn send(self, review: &Review, rule: &str) {
        for (field, message) in self.violations {
            review.violation(rule, &field, message);
        }
    }
}
