//! Walking an expression.

mod fold;
mod parts;

use std::rc::Rc;

use stile_values::pointer;

use self::parts::Part;
use crate::input::{Input, Inputs};
use crate::library;
use crate::operators::{self, child, missing, overflow};
use crate::syntax::{Access, Expr};
use crate::trace::{Read, Trace};
use crate::value::{Fault, Outcome, Text, Value, fault};

pub struct Evaluator<'a> {
    inputs: Box<dyn Inputs<'a> + 'a>,
    variables: &'a [(String, Expr)],
    /// Each variable that was worked out, and what that read.
    known: Vec<Option<(Outcome<'a>, Vec<Read>)>>,
    /// For each variable, the input that it was found to stand for.
    aliases: Vec<Option<Input>>,
    /// Those of the inputs that have been fetched.
    parts: Vec<Part<'a>>,
    /// What the enclosing macros have bound, the innermost last.
    locals: Vec<Value<'a>>,
    pub trace: Trace,
}

impl<'a> Evaluator<'a> {
    pub fn new(inputs: impl Inputs<'a> + 'a, variables: &'a [(String, Expr)], trace: Trace) -> Self {
        let (known, aliases) = (vec![None; variables.len()], vec![None; variables.len()]);
        Self { inputs: Box::new(inputs), variables, known, aliases, parts: Vec::new(), locals: Vec::new(), trace }
    }

    /// Goes on with other inputs. The variables that were worked out keep their values.
    pub fn set_inputs(&mut self, inputs: impl Inputs<'a> + 'a) {
        self.forget_parts();
        self.inputs = Box::new(inputs);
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
            Expr::Object(type_name, fields) => self.object(type_name, fields),
            Expr::Call(overloads, arguments) => {
                let arguments: Result<Vec<_>, _> = arguments.iter().map(|argument| self.eval(argument)).collect();
                let arguments = arguments?;
                arguments.iter().for_each(|argument| self.trace.whole(argument));
                library::call(overloads, &arguments, Some(&*self.inputs))
            }
            Expr::Or { optional, otherwise, unwraps } => match self.eval(optional)? {
                Value::Optional(None) => self.eval(otherwise),
                Value::Optional(Some(value)) if *unwraps => Ok(Rc::unwrap_or_clone(value)),
                // cel-go also passes on what is no optional at all, and policies rely on it.
                other => Ok(other),
            },
            Expr::Bind(value, body) => self.eval(value).and_then(|value| self.with([value], |this| this.eval(body))),
            Expr::Loop(each) => self.fold(each),
            Expr::At(_, inner) => self.eval(inner),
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

    #[inline(never)]
    fn child(&mut self, parent: &'a Expr, key: &'a Expr, access: Access) -> Outcome<'a> {
        let part = self.part(parent, key, access);
        let parent = if part.is_some() { Value::Null } else { self.eval(parent)? };
        let key = key.as_text().map_or_else(|| self.eval(key), |text| Ok(Value::String(Text::Borrowed(text))))?;
        let found = match (part, &parent) {
            (Some(Part { value, .. }), _) => (!value.is_null()).then(|| value.into()),
            (None, Value::Optional(None)) => None,
            (None, Value::Optional(Some(inner))) => child(inner, &key)?,
            (None, _) => child(&parent, &key)?,
        };
        if self.trace.is_on() {
            let value = found.as_ref().filter(|_| access != Access::Test);
            match (part, &key) {
                (Some(Part { input, in_metadata, .. }), Value::String(key)) => {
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
    fn object(&mut self, type_name: &'a str, fields: &'a [(String, Expr, bool)]) -> Outcome<'a> {
        let mut made = Vec::with_capacity(fields.len());
        for (name, value, is_optional) in fields {
            made.extend(self.item(value, *is_optional)?.map(|value| (&**name, value)));
        }
        Ok(Value::object(type_name, made))
    }
}
