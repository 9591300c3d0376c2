//! Functions, methods and macros.

use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::{Access, Expr, Fold, Loop};
use crate::library;
use crate::value::Value;

/// Each macro that loops, what it makes, and how many names it may bind.
const LOOPS: [(&str, Fold, &[usize]); 12] = [
    ("all", Fold::All, &[1, 2]),
    ("exists", Fold::Exists, &[1, 2]),
    ("exists_one", Fold::ExistsOne, &[1, 2]),
    ("existsOne", Fold::ExistsOne, &[1, 2]),
    ("filter", Fold::List, &[1]),
    ("map", Fold::List, &[1]),
    ("optFlatMap", Fold::OptionalFlatMap, &[1]),
    ("optMap", Fold::OptionalMap, &[1]),
    ("sortBy", Fold::SortBy, &[1]),
    ("transformList", Fold::List, &[2]),
    ("transformMap", Fold::Map, &[2]),
    ("transformMapEntry", Fold::MapEntries, &[2]),
];

impl Parser<'_> {
    /// From the opening bracket. `at` is the place of the name.
    #[inline(never)]
    pub fn function(&mut self, name: &str, at: usize) -> Parsed {
        self.expect("(")?;
        if name == "cel.bind" {
            return self.bind();
        }
        let mut arguments = self.until(")", Self::expression)?;
        match (name, &mut arguments[..]) {
            ("has", [Expr::Child { access, .. }]) => *access = Access::Test,
            ("has", [Expr::Variable(_)]) => {
                return self
                    .resolve("optional.of", false, arguments, at)
                    .and_then(|some| self.resolve("hasValue", true, vec![some], at));
            }
            ("has", _) => return self.refuse(at, "has() takes a field, as in has(object.spec)"),
            ("dyn", [_]) if self.is_outline => return Ok(Expr::Call(Vec::new(), arguments)),
            ("dyn", [_]) => {}
            _ => return self.resolve(name, false, arguments, at),
        }
        Ok(arguments.remove(0))
    }

    /// From its name.
    #[inline(never)]
    pub fn method(&mut self, receiver: Expr) -> Parsed {
        let (at, name) = (self.at, self.word()?);
        self.expect("(")?;
        if let Some((_, fold, counts)) = LOOPS.iter().find(|(known, ..)| *known == name) {
            return self.each(receiver, name, *fold, counts);
        }
        let mut arguments = self.until(")", Self::expression)?;
        if matches!(name, "or" | "orValue") && arguments.len() == 1 {
            let (optional, otherwise) = (receiver.into(), arguments.remove(0).into());
            return Ok(Expr::Or { optional, otherwise, unwraps: name == "orValue" });
        }
        arguments.insert(0, receiver);
        self.resolve(name, true, arguments, at)
    }

    #[inline(never)]
    pub fn resolve(&self, name: &str, is_method: bool, mut arguments: Vec<Expr>, at: usize) -> Parsed {
        let overloads = library::overloads(name, is_method, arguments.len(), self.dialect)
            .or_else(|problem| self.refuse(at, problem))?;
        if self.is_outline {
            return Ok(Expr::Call(overloads, arguments));
        }
        if let Some(Expr::Constant(second)) = arguments.get_mut(1)
            && let Value::String(text) = &*second
            && let Some(prepared) =
                library::prepare(name, text).or_else(|problem| self.refuse(at, problem.to_string()))?
        {
            *second = prepared;
        }
        let constants = arguments
            .iter()
            .map(|argument| if let Expr::Constant(value) = argument { Some(value.clone()) } else { None });
        // Not for a call that could be large, or that fails: it may never be reached.
        let constants: Option<Vec<_>> = constants.collect::<Option<_>>().filter(|_| name != "lists.range");
        let folded = constants.and_then(|values| library::call(&overloads, &values, None).ok());
        Ok(folded.map_or(Expr::Call(overloads, arguments), Expr::Constant))
    }

    fn bind(&mut self) -> Parsed {
        let name = self.word()?;
        self.expect(",")?;
        let value = self.expression()?;
        self.expect(",")?;
        self.locals.push(name);
        let body = self.expression()?;
        self.locals.pop();
        self.expect(")").map(|()| Expr::Bind(value.into(), body.into()))
    }

    #[inline(never)]
    fn each(&mut self, range: Expr, name: &str, fold: Fold, counts: &[usize]) -> Parsed {
        let (at, outer) = (self.at - 2, self.locals.len());
        let bound = |parser: &Self| parser.locals.len() - outer;
        while counts.iter().any(|count| *count > bound(self))
            && matches!(self.peek(0), Token::Word(_))
            && self.is_at(1, ",")
        {
            let local = self.word()?;
            self.locals.push(local);
            self.at += 1;
        }
        let (count, mut parts) = (bound(self), self.until(")", Self::expression)?);
        self.locals.truncate(outer);
        // These two keep what passes their one expression.
        let is_filter = name == "filter" || fold == Fold::ExistsOne;
        let most = if !is_filter && matches!(fold, Fold::List | Fold::Map | Fold::MapEntries) { 2 } else { 1 };
        let fits = counts.contains(&count) && parts.len() <= most;
        let Some(last) = parts.pop().filter(|_| fits) else {
            return self.refuse(at, format!("{name} takes a name and an expression, as in all(x, x > 0)"));
        };
        let (filter, body) = if is_filter { (Some(last), Expr::Local(0)) } else { (parts.pop(), last) };
        Ok(Expr::Loop(Loop { fold, range, takes_both: count == 2, filter, body }.into()))
    }
}
