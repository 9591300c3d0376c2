//! Walking an expression.

use std::rc::Rc;

use stile_values::{Node, pointer};

use crate::input::{Input, Inputs};
use crate::library::{self, sorted_by};
use crate::operators::{self, child, missing, overflow};
use crate::syntax::{Access, Expr, Fold, Loop};
use crate::trace::{Read, Trace};
use crate::value::{Fault, Outcome, Text, Value, as_text, fault};

pub struct Evaluator<'a> {
    inputs: Box<dyn Inputs<'a> + 'a>,
    variables: &'a [(String, Expr)],
    /// Each variable that was worked out, and what that read.
    known: Vec<Option<(Outcome<'a>, Vec<Read>)>>,
    /// What the enclosing macros have bound, the innermost last.
    locals: Vec<Value<'a>>,
    pub trace: Trace,
}

impl<'a> Evaluator<'a> {
    pub fn new(inputs: impl Inputs<'a> + 'a, variables: &'a [(String, Expr)], trace: Trace) -> Self {
        let known = vec![None; variables.len()];
        Self { inputs: Box::new(inputs), variables, known, locals: Vec::new(), trace }
    }

    pub fn eval(&mut self, expr: &'a Expr) -> Outcome<'a> {
        match expr {
            Expr::Constant(value) => Ok(value.clone()),
            Expr::Input(input) => self.input(*input),
            Expr::Variable(place) => self.variable(*place),
            Expr::Local(depth) => Ok(self.locals[self.locals.len() - 1 - depth].clone()),
            Expr::Child { parent, key, access } => self.child(parent, key, *access),
            Expr::Not(operand) => self.truth(operand).map(|truth| Value::Bool(!truth)),
            Expr::Negate(operand) => match self.eval(operand)? {
                Value::Int(number) => number.checked_neg().map(Value::Int).ok_or_else(overflow),
                Value::Double(number) => Ok(Value::Double(-number)),
                _ => Err(Fault::NoOverload),
            },
            Expr::Binary(operator, left, right) => {
                let (left, right) = (self.eval(left)?, self.eval(right)?);
                self.trace.operands(*operator, &left, &right);
                operators::apply(*operator, &left, &right)
            }
            Expr::Logic { decisive, terms } => self.decide(*decisive, terms.iter(), Self::truth),
            Expr::Choice(test, yes, no) => self.truth(test).and_then(|truth| self.eval(if truth { yes } else { no })),
            Expr::List(items) => self.list(items),
            Expr::Map(entries) => self.map(entries),
            Expr::Call(overloads, arguments) => {
                let arguments: Result<Vec<_>, _> = arguments.iter().map(|argument| self.eval(argument)).collect();
                let arguments = arguments?;
                arguments.iter().for_each(|argument| self.trace.whole(argument));
                library::call(overloads, &arguments)
            }
            Expr::Or { optional, otherwise, unwraps } => match self.eval(optional)? {
                Value::Optional(None) => self.eval(otherwise),
                Value::Optional(Some(value)) if *unwraps => Ok(Rc::unwrap_or_clone(value)),
                // cel-go also passes on what is no optional at all, and policies rely on it.
                other => Ok(other),
            },
            Expr::Bind(value, body) => self.eval(value).and_then(|value| self.with([value], |this| this.eval(body))),
            Expr::Loop(each) => self.fold(each),
        }
    }

    fn truth(&mut self, expr: &'a Expr) -> Result<bool, Fault> {
        if let Value::Bool(truth) = self.eval(expr)? { Ok(truth) } else { Err(Fault::NoOverload) }
    }

    fn with<T>(&mut self, values: impl IntoIterator<Item = Value<'a>>, work: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.locals.len();
        self.locals.extend(values);
        let result = work(self);
        self.locals.truncate(depth);
        result
    }

    /// `decisive` if any term is, whatever went wrong in the others.
    #[inline(never)]
    fn decide<T>(
        &mut self,
        decisive: bool,
        terms: impl Iterator<Item = T>,
        mut truth: impl FnMut(&mut Self, T) -> Result<bool, Fault>,
    ) -> Outcome<'a> {
        let (mut is_decided, mut first_fault, mut of_the_others) = (false, None, Vec::new());
        for term in terms {
            let mark = self.trace.mark();
            match truth(self, term) {
                Ok(truth) if truth == decisive => is_decided = true,
                Ok(_) if self.trace.is_on() => of_the_others.extend(self.trace.take_since(mark)),
                Ok(_) => {}
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
            // A trace has every term that decides, so that an old one cannot hide a new one.
            if is_decided && !self.trace.is_on() {
                break;
            }
        }
        if is_decided {
            return Ok(Value::Bool(decisive));
        }
        self.trace.restore(&of_the_others);
        first_fault.map_or(Ok(Value::Bool(!decisive)), Err)
    }

    #[inline(never)]
    fn input(&mut self, input: Input) -> Outcome<'a> {
        let value = self.inputs.whole(input)?.into();
        if let Some(place) = input.place().filter(|_| self.trace.is_on()) {
            self.trace.reach(place.into(), Some(&value));
        }
        Ok(value)
    }

    #[inline(never)]
    fn variable(&mut self, place: usize) -> Outcome<'a> {
        let (outcome, reads) = match &self.known[place] {
            Some(known) => known,
            None => {
                let ((name, expr), mark) = (&self.variables[place], self.trace.mark());
                let outcome = self.eval(expr);
                let outcome =
                    outcome.map_err(|cause| fault(format!("composited variable {name:?} fails to evaluate: {cause}")));
                self.known[place].insert((outcome, self.trace.take_since(mark)))
            }
        };
        self.trace.restore(reads);
        outcome.clone()
    }

    /// A field at the top of an input, or of its metadata, which can be had without the rest.
    /// With it, the input and whether it is in the metadata.
    fn part(&self, parent: &'a Expr, key: &'a Expr) -> Option<(Node<'a>, Input, bool)> {
        let (input, in_metadata) = match parent {
            Expr::Input(input) => (*input, false),
            Expr::Child { parent, key: field, access: Access::Plain } if field.as_text() == Some("metadata") => {
                let Expr::Input(input) = **parent else { return None };
                (input, true)
            }
            _ => return None,
        };
        Some((self.inputs.part(input, in_metadata, key.as_text()?)?, input, in_metadata))
    }

    #[inline(never)]
    fn child(&mut self, parent: &'a Expr, key: &'a Expr, access: Access) -> Outcome<'a> {
        let part = self.part(parent, key);
        let parent = if part.is_some() { Value::Null } else { self.eval(parent)? };
        let key = key.as_text().map_or_else(|| self.eval(key), |text| Ok(Value::String(Text::Borrowed(text))))?;
        let found = match (part, &parent) {
            (Some((part, ..)), _) => (!part.is_null()).then(|| part.into()),
            (None, Value::Optional(None)) => None,
            (None, Value::Optional(Some(inner))) => child(inner, &key)?,
            (None, _) => child(&parent, &key)?,
        };
        if self.trace.is_on() {
            let value = found.as_ref().filter(|_| access != Access::Test);
            match (part, &key) {
                (Some((_, input, in_metadata)), Value::String(key)) => {
                    let parent = [input.place().unwrap_or_default(), if in_metadata { "/metadata" } else { "" }];
                    self.trace.reach(pointer::join(&parent.concat(), key), value);
                }
                _ => self.trace.step(&parent, &key, value),
            }
        }
        match (access, &parent) {
            (Access::Test, _) => Ok(Value::Bool(found.is_some())),
            (Access::Optional, _) | (_, Value::Optional(_)) => Ok(Value::optional(found)),
            (Access::Plain, _) => found.ok_or_else(|| missing(&parent, &key)),
        }
    }

    /// None for an item marked with `?` whose value is empty.
    fn item(&mut self, expr: &'a Expr, is_optional: bool) -> Result<Option<Value<'a>>, Fault> {
        match self.eval(expr)? {
            value if !is_optional => Ok(Some(value)),
            Value::Optional(value) => Ok(value.map(Rc::unwrap_or_clone)),
            _ => Err(Fault::NoOverload),
        }
    }

    #[inline(never)]
    fn list(&mut self, items: &'a [(Expr, bool)]) -> Outcome<'a> {
        let items = items.iter().filter_map(|(item, is_optional)| self.item(item, *is_optional).transpose());
        Ok(Value::list(items.collect::<Result<Vec<_>, _>>()?))
    }

    #[inline(never)]
    fn map(&mut self, entries: &'a [(Expr, Expr, bool)]) -> Outcome<'a> {
        let mut made = Vec::with_capacity(entries.len());
        for (key, value, is_optional) in entries {
            let key = self.eval(key)?;
            made.retain(|(known, _)| *known != key);
            made.extend(self.item(value, *is_optional)?.map(|value| (key, value)));
        }
        Ok(Value::map(made))
    }

    #[inline(never)]
    fn fold(&mut self, each: &'a Loop) -> Outcome<'a> {
        let range = self.eval(&each.range)?;
        let is_decision = matches!(each.fold, Fold::All | Fold::Exists);
        if !is_decision {
            self.trace.whole(&range);
        }
        let pairs: &mut dyn Iterator<Item = (Value<'a>, Value<'a>)> = match (&range, each.fold) {
            (Value::Optional(None), Fold::OptionalMap | Fold::OptionalFlatMap) => return Ok(range),
            (Value::Optional(Some(value)), Fold::OptionalMap | Fold::OptionalFlatMap) => {
                let result = self.with([(**value).clone()], |this| this.eval(&each.body))?;
                return Ok(if each.fold == Fold::OptionalMap { Value::optional(Some(result)) } else { result });
            }
            (_, Fold::OptionalMap | Fold::OptionalFlatMap) => return Err(Fault::NoOverload),
            (Value::List(list), _) => &mut (0..).map(Value::Int).zip(list.items()),
            (Value::Map(map), _) => &mut map.entries(),
            _ => return Err(fault(format!("got '{}', expected iterable type", range.type_name()))),
        };
        let is_list = matches!(range, Value::List(_));
        let (takes_key, takes_value) = (each.takes_both || !is_list, each.takes_both || is_list);
        let bound = |key: &Value<'a>, value: Value<'a>| {
            takes_key.then(|| key.clone()).into_iter().chain(takes_value.then_some(value))
        };
        if is_decision {
            let (decisive, mark) = (each.fold == Fold::Exists, self.trace.mark());
            let outcome = self.decide(decisive, pairs, |this, (key, value)| {
                this.trace.step(&range, &key, Some(&value).filter(|_| takes_value));
                this.with(bound(&key, value), |this| this.truth(&each.body))
            });
            if !matches!(outcome, Ok(Value::Bool(truth)) if truth == decisive) {
                self.trace.widen(mark, &range);
            }
            return outcome;
        }
        let mut results = Vec::new();
        for (key, value) in pairs {
            let result = self.with(bound(&key, value.clone()), |this| match &each.filter {
                Some(filter) if !this.truth(filter)? => Ok(None),
                _ => this.eval(&each.body).map(Some),
            })?;
            result.iter().for_each(|result| self.trace.whole(result));
            results.extend(result.map(|result| (if each.fold == Fold::SortBy { value } else { key }, result)));
        }
        gather(each.fold, results)
    }
}

/// Each result is beside its key or, for sorting, its item.
fn gather<'a>(fold: Fold, results: Vec<(Value<'a>, Value<'a>)>) -> Outcome<'a> {
    Ok(match fold {
        Fold::ExistsOne => Value::Bool(results.len() == 1),
        Fold::Map => Value::map(results),
        Fold::SortBy => sorted_by(results)?,
        Fold::MapEntries => {
            let mut merged: Vec<(Value<'a>, Value<'a>)> = Vec::new();
            for (_, result) in results {
                let Value::Map(map) = result else { return Err(Fault::NoOverload) };
                for (key, value) in map.entries() {
                    if merged.iter().any(|(known, _)| *known == key) {
                        return Err(fault(format!("insert failed: key {} already exists", as_text(&key)?)));
                    }
                    merged.push((key, value));
                }
            }
            Value::map(merged)
        }
        _ => Value::list(results.into_iter().map(|(_, result)| result)),
    })
}
