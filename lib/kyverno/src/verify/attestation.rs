//! An entry of `attestations`.

use serde::Deserialize;
use stile_jmespath::{Error, Value};
use stile_values::Node;

use super::Verdict;
use super::attestors::Attestors;
use super::subject::Subject;
use crate::conditions::Conditions;
use crate::template::Text;
use crate::variables::Variables;

/// What a predicate's fields do not hide.
const RESERVED: [&str; 5] = ["request", "image", "images", "serviceAccountName", "serviceAccountNamespace"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attestation {
    /// The variable that holds the predicate, for `validate`.
    pub name: Option<String>,
    #[serde(rename = "type")]
    predicate_type: Text,
    attestors: Attestors,
    #[serde(default)]
    conditions: Vec<Conditions>,
}

impl Attestation {
    /// The predicate of the first statement, if every statement of enough attestors meets the conditions.
    pub fn verify<'a>(&'a self, subject: &mut Subject<'_>, variables: &Variables<'a>) -> Verdict<Value<'a>> {
        let predicate_type = variables.with_env(|env| self.predicate_type.string(env))?;
        let mut first = Node::NULL;
        let mut ask = |signers| -> Verdict<()> {
            let statements = match subject.statements(signers, &predicate_type)? {
                Ok(statements) => statements,
                Err(reason) => return Ok(Err(reason)),
            };
            let predicates: Vec<_> = statements.iter().map(|it| it.get("predicate").unwrap_or(Node::NULL)).collect();
            for predicate in &predicates {
                if let Err(reason) = self.check(*predicate, variables)? {
                    return Ok(Err(reason));
                }
            }
            first = predicates.first().copied().unwrap_or(Node::NULL);
            Ok(Ok(()))
        };
        let verdict = variables.with_env(|env| self.attestors.verify(env, variables.cluster(), &mut ask))?;
        Ok(verdict.map(|()| first.into()).map_err(|reason| format!("the attestation {predicate_type}: {reason}")))
    }

    fn check<'a>(&'a self, predicate: Node<'a>, variables: &Variables<'a>) -> Verdict<()> {
        let fields = predicate.entries().filter(|(key, _)| !RESERVED.contains(key));
        let fields = fields.chain(self.name.as_deref().map(|name| (name, predicate)));
        let unmet = variables.with_values(fields.map(|(key, value)| (key, value.into())), || {
            variables.with_env(|env| -> Result<Option<String>, Error> {
                for conditions in &self.conditions {
                    if !conditions.hold(env)? {
                        return Ok(Some(conditions.unmet(env)));
                    }
                }
                Ok(None)
            })
        });
        match unmet {
            Ok(None) => Ok(Ok(())),
            Ok(Some(message)) if message.is_empty() => Ok(Err("it does not meet the conditions".into())),
            Ok(Some(message)) => Ok(Err(message)),
            Err(error @ Error::Unable(_)) => Err(error),
            // As in Kyverno, a statement that lacks a field fails, whatever the failurePolicy.
            Err(error) => Ok(Err(format!("its conditions cannot be checked: {error}"))),
        }
    }
}
