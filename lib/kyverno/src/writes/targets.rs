//! `mutate.targets`: changing stored objects.

use std::collections::BTreeSet;

use serde::Deserialize;
use stile_jmespath::Error;
use stile_policy::Writes;
use stile_values::Node;

use super::{Failures, find, qualified, rendered, string, text};
use crate::conditions::Conditions;
use crate::context::{Entry, failed};
use crate::mutate::Mutation;
use crate::scalar::wildcard_matches;
use crate::template::{Template, Text};
use crate::variables::Variables;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Targets {
    api_version: String,
    kind: String,
    #[serde(default)]
    namespace: Text,
    #[serde(default)]
    name: Text,
    selector: Option<Template>,
    #[serde(default)]
    context: Vec<Entry>,
    #[serde(default)]
    preconditions: Conditions,
}

/// A namespaced Policy finds its targets in its `home`, whichever namespace they name.
pub fn edit<'a>(
    all: &'a [Targets],
    mutation: &'a Mutation,
    home: Option<&str>,
    variables: &Variables<'a>,
    writes: &mut Writes,
) -> Result<(), Error> {
    let (mut edited, mut failures) = (BTreeSet::new(), Failures::default());
    for targets in all {
        let mut found = Vec::new();
        failures.note(targets.find(home, variables).map(|objects| found = objects))?;
        for target in found {
            let identity = ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"].map(|at| text(target, at));
            if edited.contains(&identity) {
                continue;
            }
            let run = || -> Result<(), Error> {
                if variables.with_env(|env| targets.preconditions.hold(env))?
                    && let Some(changed) = mutation.run(target, variables)?
                {
                    writes.edit(target, changed.root()).map_err(failed)?;
                    edited.insert(identity);
                }
                Ok(())
            };
            variables.target.set(Some(target));
            let result = variables.reads.apart(|| variables.with_context(&targets.context, run));
            variables.target.set(None);
            failures.note(result.map_err(|error| match error {
                Error::Unable(_) => error,
                _ => format!("{} {}: {error}", identity[1], identity[2..].join("/").trim_start_matches('/')).into(),
            }))?;
        }
    }
    failures.report(writes);
    Ok(())
}

impl Targets {
    fn find<'a>(&'a self, home: Option<&str>, variables: &Variables<'a>) -> Result<Vec<Node<'a>>, Error> {
        let namespace = match home {
            Some(home) => home.to_owned(),
            None => string(&self.namespace, "a target's namespace", variables)?,
        };
        let name = string(&self.name, "a target's name", variables)?;
        if name.is_empty() && self.name.constant().is_none() {
            return Err("a target's name comes to nothing, which would stand for every object".to_owned().into());
        }
        let [exact_namespace, exact_name] =
            [&namespace, &name].map(|text| if text.contains(['*', '?']) { "" } else { text.as_str() });
        let (kind, labels) = (qualified(&self.api_version, &self.kind), rendered(&self.selector, variables)?);
        let mut found = find(variables.review, &kind, exact_namespace, exact_name, &labels)?;
        let fits = |pattern: &str, own: &str| pattern.is_empty() || wildcard_matches(pattern, own);
        found.retain(|object| {
            fits(&namespace, text(*object, "/metadata/namespace")) && fits(&name, text(*object, "/metadata/name"))
        });
        Ok(found)
    }
}
