//! What one check found, and that as a violation per container and per field of the Pod itself.

use stile_policy::prelude::*;

use crate::subject::{Scope, Subject};

/// One field that breaks a check.
#[derive(Clone)]
pub struct Finding<'r> {
    pub check: &'static str,
    /// None for the Pod's own fields.
    pub container: Option<Container<'r>>,
    pub field: Field<'r>,
    /// The items at fault, if the field is a list in which others are allowed.
    pub items: Vec<&'r str>,
    /// The container only inherits the Pod's bad value, so this is not worth saying beside that.
    pub is_inherited: bool,
    demand: String,
}

pub type Run = for<'r> fn(&Subject<'r>, &mut Report<'r>) -> Result;

pub struct Report<'r> {
    check: &'static str,
    findings: Vec<Finding<'r>>,
}

impl<'r> Report<'r> {
    pub fn of(check: &'static str, run: Run, pod: &Subject<'r>) -> Result<Vec<Finding<'r>>> {
        let mut report = Self { check, findings: Vec::new() };
        run(pod, &mut report)?;
        Ok(report.findings)
    }

    /// `demand` completes a sentence such as `container "web" must …`.
    pub fn add(&mut self, scope: &Scope<'r>, field: Field<'r>, demand: &str) -> &mut Finding<'r> {
        let (check, container, demand) = (self.check, scope.container.clone(), demand.to_owned());
        self.findings.push_mut(Finding { check, container, field, items: Vec::new(), is_inherited: false, demand })
    }
}

/// The findings are those of one check.
pub fn send(review: &Review, findings: &[Finding<'_>]) {
    let blames_pod = findings.iter().any(|it| it.container.is_none());
    let findings: Vec<&Finding<'_>> = findings.iter().filter(|it| !(it.is_inherited && blames_pod)).collect();
    let place = |it: &Finding<'_>| it.container.as_ref().map(|container| container.path());
    for found in findings.chunk_by(|one, next| one.container.is_some() && place(one) == place(next)) {
        let who = found[0].container.as_ref().map_or_else(|| "the Pod".to_owned(), Container::to_string);
        let demands: Vec<&str> = found.iter().map(|it| it.demand.as_str()).collect();
        review.violation(found[0].check, &found[0].field, format!("{who} must {}", demands.join(", and must ")));
    }
}
