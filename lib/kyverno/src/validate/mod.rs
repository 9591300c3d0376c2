//! Running a rule's `validate`.

mod check;
mod fit;
mod position;

use stile_jmespath::Error;
use stile_policy::{Basis, Review};
use stile_values::{Node, pointer};

pub use self::check::{Check, Validation};
use self::check::{Loop, Patterns};
use self::position::{Element, Position, first_field};
use crate::compare::{MAX_MISFITS, compare, compare_object};
use crate::conditions::{Conditions, Message};
use crate::context::failed;
use crate::foreach::elements;
use crate::images::field_at;
use crate::pattern::Pattern;
use crate::variables::Variables;

pub struct Violation {
    rule: &'static str,
    path: String,
    message: String,
    /// Pointers into the request.
    rests_on: Vec<String>,
}

struct Validator<'v, 'a> {
    variables: &'v Variables<'a>,
    message: Option<&'a Message>,
    found: Vec<Violation>,
}

impl Validation {
    /// None if it had nothing to check.
    pub fn run<'a>(&'a self, variables: &Variables<'a>) -> Result<Option<Vec<Violation>>, Error> {
        let mut validator = Validator { variables, message: Some(&self.message), found: Vec::new() };
        let applied = validator.check(&self.check, &Position::default());
        let mut found = validator.found;
        // Kyverno stops at the first violation. What was not looked at may hide a new one, so none can be called old.
        if applied.is_err() || found.len() >= MAX_MISFITS {
            found.iter_mut().for_each(|violation| violation.rests_on = vec![String::new()]);
        }
        Ok((!found.is_empty() || applied?).then_some(found))
    }
}

/// As [`Validation::run`], for patterns and a message in which nothing is a variable.
pub fn fixed(patterns: &[Pattern], message: &str, variables: &Variables<'_>) -> Result<Option<Vec<Violation>>, Error> {
    let mut validator = Validator { variables, message: None, found: Vec::new() };
    let applied = validator.compare(patterns, |_| message.trim().to_owned(), false, &Position::default())?;
    Ok(applied.then_some(validator.found))
}

impl Violation {
    pub fn report(self, review: &Review<'_>) -> stile_policy::Result {
        review.rests_on(&Basis { values: self.rests_on, presence: Vec::new() })?;
        review.violation(self.rule, &field_at(review.object(), &self.path), self.message);
        Ok(())
    }
}

impl<'a> Validator<'_, 'a> {
    /// Whether it applied.
    fn check(&mut self, check: &'a Check, position: &Position<'_, 'a>) -> Result<bool, Error> {
        match check {
            Check::Patterns(patterns) => self.patterns(patterns, position),
            Check::Deny(conditions) => self.deny(conditions, position),
            Check::Foreach(loops) => self.loops(loops, position),
            // It reports for itself.
            Check::PodSecurity(_) => Ok(true),
        }
    }

    fn add(&mut self, rule: &'static str, path: String, message: String, more: impl IntoIterator<Item = String>) {
        let mut rests_on = self.variables.reads.pointers_since(0);
        rests_on.extend(more);
        rests_on.sort();
        rests_on.dedup();
        self.found.push(Violation { rule, path, message, rests_on });
    }

    fn text(&self, message: &'a Message) -> String {
        self.variables.with_env(|env| message.0.message(env))
    }

    fn deny(&mut self, conditions: &'a Conditions, position: &Position<'_, 'a>) -> Result<bool, Error> {
        let count = self.variables.reads.count();
        let Some(reasons) = self.variables.with_env(|env| conditions.reasons(env))? else { return Ok(true) };
        // Or an old violation of one condition would hide a new one of another.
        self.variables.with_env(|env| conditions.read_every_cause(env));
        let texts = self.message.into_iter().chain(reasons).map(|message| self.text(message));
        let message = texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("; ");
        let path = position.place(self.variables);
        let path = path.unwrap_or_else(|| first_field(self.variables, count..self.variables.reads.count()));
        self.add("deny", path, if message.is_empty() { "the rule denies this request".into() } else { message }, []);
        Ok(true)
    }

    fn patterns(&mut self, patterns: &'a Patterns, position: &Position<'_, 'a>) -> Result<bool, Error> {
        let count = self.variables.reads.count();
        let patterns = self.variables.with_env(|env| patterns.render(env))?;
        let is_secret = self.variables.reads.has_secret_since(count);
        self.compare(
            &patterns,
            |own| own.message.map(|message| own.text(message)).unwrap_or_default(),
            is_secret,
            position,
        )
    }

    fn compare(
        &mut self,
        patterns: &[Pattern],
        message: impl FnOnce(&Self) -> String,
        is_secret: bool,
        position: &Position<'_, 'a>,
    ) -> Result<bool, Error> {
        let Some(faults) = self.faults(patterns, position)? else { return Ok(false) };
        let message = if faults.is_empty() { String::new() } else { message(self) };
        for fit::Fault { path, reason, rests_on } in faults {
            let reason = if is_secret { "must fit the pattern".into() } else { reason };
            let (path, reason) = match position.subject.map(|element| element.place(self.variables)) {
                None => (path, reason),
                Some(Some(place)) => (format!("{place}{path}"), reason),
                Some(None) => {
                    let place = position.place(self.variables).unwrap_or_default();
                    (place, format!("{} {reason}", pointer::field_path(&path)))
                }
            };
            let more = match rests_on {
                None => vec![String::new()],
                // Its list has been read.
                Some(_) if position.subject.is_some() => Vec::new(),
                Some(places) => places.iter().map(|place| format!("/object{place}")).collect(),
            };
            self.add("pattern", path, if message.is_empty() { reason } else { format!("{message} ({reason})") }, more);
        }
        Ok(true)
    }

    /// None if no pattern applies.
    fn faults(&self, patterns: &[Pattern], position: &Position<'_, 'a>) -> Result<Option<Vec<fit::Fault>>, Error> {
        let of = |value: Node<'_>| fit::faults(patterns, |pattern| compare(pattern, value));
        if let Some(Element { value, .. }) = position.subject {
            return Ok(value.as_node().map_or_else(|| of(value.to_doc().root()), of));
        }
        let object = self.variables.review.object();
        if object.get("kind").is_set().map_err(failed)? {
            return Ok(fit::faults(patterns, |pattern| compare_object(pattern, &object)));
        }
        Ok(Some(object.raw().map_err(failed)?).filter(|object| !object.is_null()).and_then(of))
    }

    fn loops(&mut self, loops: &'a [Loop], position: &Position<'_, 'a>) -> Result<bool, Error> {
        let (variables, mut applied, mut failure) = (self.variables, false, None);
        for each in loops {
            variables.reads.apart(|| {
                let count = variables.reads.count();
                match elements(&each.list, variables) {
                    Ok((list, elements)) => {
                        let list_reads = count..variables.reads.count();
                        for (index, element) in elements {
                            if self.found.len() >= MAX_MISFITS {
                                break;
                            }
                            let item =
                                Element { value: element.clone(), index, list: &list, list_reads: list_reads.clone() };
                            let inner = position.inside(each, &item)?;
                            let run = || variables.with_context(&each.context, || self.element(each, &inner));
                            applied |= variables
                                .reads
                                .apart(|| variables.with_element(position.depth, index, element, run))?;
                        }
                    }
                    Err(Error::Missing(_)) => {}
                    Err(error @ Error::Unable(_)) => return Err(each.list.blame(error)),
                    Err(error) => failure = Some(each.list.blame(error)),
                }
                Ok::<_, Error>(())
            })?;
        }
        failure.filter(|_| !applied).map_or(Ok(applied), Err)
    }

    fn element(&mut self, each: &'a Loop, position: &Position<'_, 'a>) -> Result<bool, Error> {
        // Kyverno skips an element whose preconditions have no answer.
        let is_wanted = match self.variables.with_env(|env| each.preconditions.hold(env)) {
            Err(error @ Error::Unable(_)) => return Err(error),
            answer => answer.unwrap_or(false),
        };
        Ok(is_wanted && self.check(&each.check, position)?)
    }
}
