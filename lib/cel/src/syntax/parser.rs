//! CEL's grammar.

use super::lexer::{Misread, Token, tokens};
use super::{Access, Expr};
use crate::library::Dialect;
use crate::operators::Operator;
use crate::value::Value;

/// Of brackets and arguments. A policy's stack has room for this many.
const MAX_NESTING: usize = 50;

/// Of an outline. A chain of operators nests as deep as it is long, and the host's stack must hold it.
const MAX_OUTLINED_TOKENS: usize = 4000;

/// From the loosest to the tightest.
const OPERATORS: [&[(&str, Operator)]; 3] = [
    &[
        ("==", Operator::Equal),
        ("!=", Operator::Unequal),
        ("<", Operator::Less),
        ("<=", Operator::AtMost),
        (">", Operator::Greater),
        (">=", Operator::AtLeast),
        ("in", Operator::In),
    ],
    &[("+", Operator::Plus), ("-", Operator::Minus)],
    &[("*", Operator::Times), ("/", Operator::Divide), ("%", Operator::Remainder)],
];

pub type Parsed<T = Expr> = Result<T, Misread>;

pub struct Parser<'s> {
    /// The last is the end, which is never passed.
    tokens: Vec<(Token<'s>, usize)>,
    pub at: usize,
    nesting: usize,
    pub variables: &'s [&'s str],
    pub dialect: Dialect,
    pub locals: Vec<&'s str>,
    pub is_outline: bool,
}

/// `variables` are the names that may follow `variables.`.
pub fn parse(source: &str, variables: &[&str], dialect: Dialect) -> Result<Expr, String> {
    read(source, variables, dialect, false)
}

/// The expression for a type checker, which runs outside the sandbox. It has offsets, no call in it is made, and
/// `dyn()` is a call without overloads.
pub fn outline(source: &str, variables: &[&str], dialect: Dialect) -> Result<Expr, String> {
    read(source, variables, dialect, true)
}

fn read(source: &str, variables: &[&str], dialect: Dialect, is_outline: bool) -> Result<Expr, String> {
    let parsed = tokens(source).and_then(|tokens| {
        if is_outline && tokens.len() > MAX_OUTLINED_TOKENS {
            return Err((format!("it has more than {MAX_OUTLINED_TOKENS} tokens"), 0));
        }
        let mut parser = Parser { tokens, at: 0, nesting: 0, variables, dialect, locals: Vec::new(), is_outline };
        let expr = parser.expression()?;
        if matches!(parser.peek(0), Token::End) { Ok(expr) } else { parser.refuse(parser.at, "expected an operator") }
    });
    parsed.map_err(|(problem, offset)| {
        let lines: Vec<&str> = source[..offset].split('\n').collect();
        format!("{problem}, at {}:{}", lines.len(), lines.last().map_or(0, |line| line.chars().count()) + 1)
    })
}

impl<'s> Parser<'s> {
    pub fn peek(&self, ahead: usize) -> &Token<'s> {
        self.tokens.get(self.at + ahead).map_or(&Token::End, |(token, _)| token)
    }

    /// `at` is the place of the token that is to blame.
    pub fn refuse<T>(&self, at: usize, problem: impl Into<String>) -> Parsed<T> {
        Err((problem.into(), self.tokens.get(at).map_or(0, |(_, offset)| *offset)))
    }

    /// `at` is the place of the token that a message about `expr` points to.
    pub fn marked(&self, at: usize, expr: Expr) -> Expr {
        match self.tokens.get(at).filter(|_| self.is_outline) {
            Some((_, offset)) => Expr::At(*offset, expr.into()),
            None => expr,
        }
    }

    pub fn is_at(&self, ahead: usize, sign: &str) -> bool {
        matches!(self.peek(ahead), Token::Sign(found) if *found == sign)
    }

    pub fn take(&mut self, sign: &str) -> bool {
        let is_there = self.is_at(0, sign);
        self.at += usize::from(is_there);
        is_there
    }

    pub fn expect(&mut self, sign: &str) -> Parsed<()> {
        if self.take(sign) { Ok(()) } else { self.refuse(self.at, format!("expected '{sign}'")) }
    }

    pub fn word(&mut self) -> Parsed<&'s str> {
        let Token::Word(word) = *self.peek(0) else { return self.refuse(self.at, "expected a name") };
        self.at += 1;
        Ok(word)
    }

    /// Items with commas between them, up to and including `end`.
    pub fn until<T>(&mut self, end: &str, item: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.take(end) {
            items.push(item(self)?);
            if !self.take(",") {
                return self.expect(end).map(|()| items);
            }
        }
        Ok(items)
    }

    pub fn expression(&mut self) -> Parsed {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return self.refuse(self.at, format!("it nests deeper than the limit of {MAX_NESTING}"));
        }
        let mut expr = self.logic(true)?;
        if self.take("?") {
            let yes = self.logic(true)?;
            self.expect(":")?;
            expr = Expr::Choice(expr.into(), yes.into(), self.expression()?.into());
        }
        self.nesting -= 1;
        Ok(expr)
    }

    fn logic(&mut self, decisive: bool) -> Parsed {
        let mut terms = Vec::new();
        while terms.is_empty() || self.take(if decisive { "||" } else { "&&" }) {
            terms.push(if decisive { self.logic(false) } else { self.binary(0) }?);
        }
        Ok(if terms.len() == 1 { terms.remove(0) } else { Expr::Logic { decisive, terms } })
    }

    /// With the operators of `level` and those that bind tighter.
    fn binary(&mut self, level: usize) -> Parsed {
        let mut left = self.unary()?;
        loop {
            let mut operators =
                (level..OPERATORS.len()).flat_map(|level| OPERATORS[level].iter().map(move |row| (level, row)));
            let Some((level, (_, operator))) = operators.find(|(_, (sign, _))| self.take(sign)) else {
                return Ok(left);
            };
            let (at, right) = (self.at - 1, self.binary(level + 1)?);
            left = Expr::Binary(*operator, left.into(), self.marked(at, right).into());
        }
    }

    fn unary(&mut self) -> Parsed {
        let mut signs: Vec<fn(Box<Expr>) -> Expr> = Vec::new();
        loop {
            // The least integer has no positive twin, so a number takes its own sign.
            if !matches!(self.peek(1), Token::Int(_)) && self.take("-") {
                signs.push(Expr::Negate);
            } else if self.take("!") {
                signs.push(Expr::Not);
            } else {
                return Ok(signs.into_iter().rev().fold(self.member()?, |expr, sign| sign(expr.into())));
            }
        }
    }

    fn member(&mut self) -> Parsed {
        let mut expr = self.primary()?;
        loop {
            let is_index = self.take("[");
            if !is_index && !self.take(".") {
                return Ok(expr);
            }
            let access = if self.take("?") { Access::Optional } else { Access::Plain };
            if !is_index && access == Access::Plain && self.is_at(1, "(") {
                expr = self.method(expr)?;
                continue;
            }
            let at = self.at;
            let key = if is_index { self.expression()? } else { Expr::Constant(Value::text(self.word()?)) };
            is_index.then(|| self.expect("]")).transpose()?;
            expr = Expr::Child { parent: expr.into(), key: self.marked(at, key).into(), access };
        }
    }

    fn primary(&mut self) -> Parsed {
        let sign: i128 = if self.take("-") { -1 } else { 1 };
        let (token, at) = (self.peek(0).clone(), self.at);
        self.at += 1;
        match token {
            Token::Literal(value) => Ok(Expr::Constant(value)),
            Token::Int(number) => match (sign * i128::from(number)).try_into() {
                Ok(number) => Ok(Expr::Constant(Value::Int(number))),
                Err(_) => self.refuse(at, "this is no number that fits"),
            },
            Token::Word(word) => self.name(word),
            Token::Sign("(") => self.expression().and_then(|expr| self.expect(")").map(|()| expr)),
            Token::Sign("[") => self.list(),
            Token::Sign("{") => self.until("}", Self::entry).map(Expr::Map),
            _ => self.refuse(at, "expected a value"),
        }
    }

    #[inline(never)]
    fn list(&mut self) -> Parsed {
        let items = self.until("]", |parser| {
            let is_optional = parser.take("?");
            Ok((parser.expression()?, is_optional))
        })?;
        let constants =
            items.iter().map(|item| if let (Expr::Constant(value), false) = item { Some(value.clone()) } else { None });
        Ok(constants
            .collect::<Option<Vec<_>>>()
            .map_or(Expr::List(items), |values| Expr::Constant(Value::list(values))))
    }

    #[inline(never)]
    fn entry(&mut self) -> Parsed<(Expr, Expr, bool)> {
        let (is_optional, key) = (self.take("?"), self.expression()?);
        self.expect(":")?;
        Ok((key, self.expression()?, is_optional))
    }
}
