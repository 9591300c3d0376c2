//! All that `with` can replace: the input, documents and functions.

use super::Evaluation;
use crate::plan::{Callee, DocumentId, Plan, ROOT, Replacement};
use crate::value::Value;

#[derive(Clone)]
pub struct Context<'a> {
    pub input: Value<'a>,
    pub documents: Vec<Known<'a>>,
    /// The last for a function holds.
    pub mocks: Vec<(Callee, Mock<'a>)>,
}

#[derive(Clone)]
pub enum Known<'a> {
    NotYet,
    Computed(Option<Value<'a>>),
    Replaced(Option<Value<'a>>),
}

#[derive(Clone)]
pub enum Mock<'a> {
    Result(Value<'a>),
    Function(Callee),
}

impl<'a> Context<'a> {
    pub fn new(plan: &Plan, input: Value<'a>, inventory: Option<Value<'a>>) -> Self {
        let mut context = Self { input, documents: vec![Known::NotYet; plan.documents.len()], mocks: Vec::new() };
        if let Some(inventory) = inventory
            && let Some(id) = plan.find(&["inventory"])
        {
            context.replace(plan, id, Some(inventory));
        }
        context
    }

    /// References go straight to the documents below, so those are replaced too.
    fn replace(&mut self, plan: &Plan, id: DocumentId, value: Option<Value<'a>>) {
        for (key, child) in &plan.documents[id].children {
            self.replace(plan, *child, value.as_ref().and_then(|value| value.get(&Value::Str(key))).cloned());
        }
        self.documents[id] = Known::Replaced(value);
    }

    fn replace_at(&mut self, plan: &Plan, id: DocumentId, path: &[&'a str], value: Value<'a>) {
        match (&self.documents[id], path) {
            (Known::Replaced(known), _) => {
                let changed = with_part(known.as_ref(), path, value);
                self.replace(plan, id, Some(changed));
            }
            (_, []) => self.replace(plan, id, Some(value)),
            (_, [key, rest @ ..]) => self.replace_at(plan, plan.documents[id].children[*key], rest, value),
        }
    }
}

impl<'a> Evaluation<'a> {
    /// None if a replacement is undefined.
    pub(super) fn context_with(&mut self, replacements: &'a [Replacement]) -> Option<Context<'a>> {
        let mut context = self.context.clone();
        for known in context.documents.iter_mut().filter(|known| matches!(known, Known::Computed(_))) {
            *known = Known::NotYet;
        }
        for replacement in replacements {
            match replacement {
                Replacement::Input(path, term) => {
                    context.input = with_part(Some(&context.input), path, self.term(term)?)
                }
                Replacement::Data(path, term) => context.replace_at(self.plan, ROOT, path, self.term(term)?),
                Replacement::Result(callee, term) => context.mocks.push((*callee, Mock::Result(self.term(term)?))),
                Replacement::Function(callee, other) => context.mocks.push((*callee, Mock::Function(*other))),
            }
        }
        Some(context)
    }
}

/// Whatever is on the way and is no object becomes one.
fn with_part<'a>(whole: Option<&Value<'a>>, path: &[&'a str], part: Value<'a>) -> Value<'a> {
    let Some((key, rest)) = path.split_first() else { return part };
    let mut entries = whole.and_then(Value::as_object).unwrap_or_default().to_vec();
    let key = Value::Str(key);
    let changed = with_part(whole.and_then(|whole| whole.get(&key)), rest, part);
    entries.push((key, changed));
    Value::object(entries)
}
