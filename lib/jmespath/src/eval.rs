//! Walks a parsed expression.

use regex_lite::Regex;
use stile_values::Kind;

use crate::budget::Budget;
use crate::functions::{Call, Function};
use crate::scope::{Error, Fault, Outcome, Scope};
use crate::syntax::{Ast, Comparator, Over};
use crate::value::Value;

/// What `@` is. None stands for the scope's variables, which are read only as needed.
type Current<'v, 'a> = Option<&'v Value<'a>>;

pub struct Evaluator<'s, 'a> {
    scope: &'s dyn Scope<'a>,
    budget: Budget,
}

impl<'s, 'a> Evaluator<'s, 'a> {
    pub fn new(scope: &'s dyn Scope<'a>) -> Self {
        Self { scope, budget: Budget::default() }
    }

    pub fn eval(&mut self, ast: &'a Ast, current: Current<'_, 'a>) -> Outcome<'a> {
        match ast {
            Ast::Path(path) => self.path(path, current),
            Ast::Literal(value) => Ok(value.root().into()),
            Ast::Steps(steps) => self.chain(steps, current, Self::eval),
            Ast::Pipe(stages) => self.chain(stages, current, Self::or_null),
            Ast::Index(index) => Ok(current.and_then(|list| item(list, *index)).unwrap_or_default()),
            Ast::Project { source, over, each } => self.project(source, over, each, current),
            Ast::Or(operands) => self.first_that_is(true, operands, current, Self::or_null),
            Ast::And(operands) => self.first_that_is(false, operands, current, Self::eval),
            Ast::Not(operand) => Ok((!self.or_null(operand, current)?.is_truthy()).into()),
            Ast::Compare(comparator, operands) => self.compare(*comparator, operands, current),
            Ast::List(_) | Ast::Map(_) if current.is_some_and(Value::is_null) => Ok(Value::Null),
            Ast::List(items) => self.list(items, current),
            Ast::Map(entries) => self.map(entries, current),
            Ast::Call { function, arguments, pattern } => self.call(function, arguments, pattern.as_deref(), current),
            Ast::Reference(_) => Ok(Value::Null),
        }
    }

    fn or_null(&mut self, ast: &'a Ast, current: Current<'_, 'a>) -> Outcome<'a> {
        match self.eval(ast, current) {
            Err(Fault::Missing(_) | Fault::Fatal(Error::Missing(_))) => Ok(Value::Null),
            outcome => outcome,
        }
    }

    fn path(&self, path: &'a [String], current: Current<'_, 'a>) -> Outcome<'a> {
        let (mut value, taken) = match current {
            Some(value) => (value.clone(), 0),
            None => self.scope.variable(path)?.ok_or(Fault::Missing(path.first().map_or("@", String::as_str)))?,
        };
        for key in path.iter().skip(taken) {
            if value.kind() != Kind::Map {
                return Ok(Value::Null);
            }
            value = value.get(key).ok_or(Fault::Missing(key))?;
        }
        Ok(value)
    }

    fn chain(&mut self, links: &'a [Ast], current: Current<'_, 'a>, eval: Eval<'s, 'a>) -> Outcome<'a> {
        let mut last = None;
        for link in links {
            last = Some(eval(self, link, last.as_ref().or(current))?);
        }
        Ok(last.unwrap_or_default())
    }

    fn first_that_is(
        &mut self,
        wanted: bool,
        operands: &'a [Ast],
        current: Current<'_, 'a>,
        eval_last: Eval<'s, 'a>,
    ) -> Outcome<'a> {
        let Some((last, others)) = operands.split_last() else { return Ok(Value::Null) };
        for operand in others {
            let value = self.or_null(operand, current)?;
            if value.is_truthy() == wanted {
                return Ok(value);
            }
        }
        eval_last(self, last, current)
    }

    fn compare(&mut self, comparator: Comparator, operands: &'a [Ast; 2], current: Current<'_, 'a>) -> Outcome<'a> {
        let (left, right) = (self.or_null(&operands[0], current)?, self.or_null(&operands[1], current)?);
        Ok(Value::Bool(match (comparator, left.as_f64().zip(right.as_f64())) {
            (Comparator::Equal, _) => left == right,
            (Comparator::NotEqual, _) => left != right,
            (_, None) => return Ok(Value::Null),
            (Comparator::Less, Some((a, b))) => a < b,
            (Comparator::AtMost, Some((a, b))) => a <= b,
            (Comparator::More, Some((a, b))) => a > b,
            (Comparator::AtLeast, Some((a, b))) => a >= b,
        }))
    }

    fn project(&mut self, source: &'a Ast, over: &'a Over, each: &'a Ast, current: Current<'_, 'a>) -> Outcome<'a> {
        let source = match (self.or_null(source, current), over) {
            (Err(Fault::Invalid(_)), Over::Values | Over::Flattened | Over::Filter(_)) => Value::Null,
            (outcome, _) => outcome?,
        };
        if source.kind() != if matches!(over, Over::Values) { Kind::Map } else { Kind::List } {
            return Ok(Value::Null);
        }
        let mut results = Vec::new();
        let mut visit = |item: Value<'a>| -> Result<(), Fault<'a>> {
            if let Over::Filter(condition) = over
                && !self.or_null(condition, Some(&item))?.is_truthy()
            {
                return Ok(());
            }
            results.extend(Some(self.or_null(each, Some(&item))?).filter(|result| !result.is_null()));
            Ok(())
        };
        match over {
            Over::Items | Over::Filter(_) => source.items().try_for_each(visit),
            Over::Values => source.entries().try_for_each(|(_, value)| visit(value)),
            Over::Flattened => source.items().try_for_each(|item| {
                if item.kind() == Kind::List { item.items().try_for_each(&mut visit) } else { visit(item) }
            }),
            Over::Slice(bounds) => slice(&source, **bounds).try_for_each(visit),
        }?;
        Ok(Value::List(results.into()))
    }

    fn list(&mut self, items: &'a [Ast], current: Current<'_, 'a>) -> Outcome<'a> {
        let items = items.iter().map(|item| self.or_null(item, current)).collect::<Result<Vec<_>, _>>()?;
        self.budget.admit(Value::List(items.into()))
    }

    fn map(&mut self, entries: &'a [(String, Ast)], current: Current<'_, 'a>) -> Outcome<'a> {
        let entries = entries.iter().map(|(key, value)| Ok((key.as_str(), self.or_null(value, current)?)));
        let entries = entries.collect::<Result<Vec<_>, Fault<'a>>>()?;
        self.budget.admit(Value::map(entries))
    }

    fn call(
        &mut self,
        function: &Function,
        arguments: &'a [Ast],
        pattern: Option<&Regex>,
        current: Current<'_, 'a>,
    ) -> Outcome<'a> {
        let mut values = Vec::with_capacity(arguments.len());
        for argument in arguments {
            values.push(self.or_null(argument, current)?);
        }
        // A function gets `&key` as the list of the key of each item of its other argument.
        if let ([Ast::Reference(key), _], [keys, list]) | ([_, Ast::Reference(key)], [list, keys]) =
            (arguments, &mut values[..])
        {
            let found = list.items().map(|item| self.or_null(key, Some(&item))).collect::<Result<Vec<_>, _>>()?;
            *keys = Value::List(found.into());
        }
        let result = function.call(&Call { arguments: &values, pattern, scope: self.scope })?;
        self.budget.admit(result)
    }
}

type Eval<'s, 'a> = fn(&mut Evaluator<'s, 'a>, &'a Ast, Current<'_, 'a>) -> Outcome<'a>;

fn item<'a>(list: &Value<'a>, index: i64) -> Option<Value<'a>> {
    list.item(usize::try_from(if index < 0 { index + list.count() as i64 } else { index }).ok()?)
}

fn slice<'a>(list: &Value<'a>, [start, stop, step]: [Option<i64>; 3]) -> impl Iterator<Item = Value<'a>> {
    let (mut items, step) = (list.items().collect::<Vec<_>>(), step.unwrap_or(1));
    let length = items.len() as i64;
    if step < 0 {
        items.reverse();
    }
    let position = |bound: i64| {
        let index = if bound < 0 { bound + length } else { bound }.clamp(-1, length);
        if step < 0 { length - 1 - index } else { index }.clamp(0, length) as usize
    };
    let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
    items.into_iter().take(stop.map_or(usize::MAX, position)).skip(start.map_or(0, position)).step_by(stride)
}
