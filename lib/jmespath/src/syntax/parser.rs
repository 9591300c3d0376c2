//! From tokens to a tree, by operator precedence.

use super::ast::{Ast, Over};
use super::lexer::{Problem, Token};
use crate::functions;

/// A guest's stack is small.
const MAX_NESTING: usize = 64;

// How tightly each operator holds what is on its left.
const PIPE: u8 = 1;
const OR: u8 = 2;
const AND: u8 = 3;
const COMPARE: u8 = 4;
const FLATTEN: u8 = 5;
const STAR: u8 = 6;
const FILTER: u8 = 7;
const DOT: u8 = 8;
const NOT: u8 = 9;
const BRACKET: u8 = 10;

type Parsed<T = Ast> = Result<T, Problem>;

pub fn parse(mut tokens: Vec<(usize, Token)>) -> Parsed {
    tokens.reverse();
    let mut parser = Parser { tokens, depth: 0 };
    let ast = parser.expression(0)?;
    if *parser.peek(0) == Token::End { Ok(ast) } else { parser.refuse("expected an operator or the end") }
}

struct Parser {
    /// The next one is last.
    tokens: Vec<(usize, Token)>,
    depth: usize,
}

impl Parser {
    fn peek(&self, ahead: usize) -> &Token {
        self.tokens.iter().nth_back(ahead).map_or(&Token::End, |(_, token)| token)
    }

    fn offset(&self) -> usize {
        self.tokens.last().map_or(usize::MAX, |(offset, _)| *offset)
    }

    fn next(&mut self) -> Token {
        self.tokens.pop().map_or(Token::End, |(_, token)| token)
    }

    fn sees(&self, sign: &'static str) -> bool {
        *self.peek(0) == Token::Sign(sign)
    }

    fn takes(&mut self, sign: &'static str) -> bool {
        self.sees(sign) && self.tokens.pop().is_some()
    }

    fn expect(&mut self, sign: &'static str) -> Parsed<()> {
        if self.takes(sign) { Ok(()) } else { self.refuse(&format!("expected '{sign}'")) }
    }

    fn refuse<T>(&self, problem: &str) -> Parsed<T> {
        Err((self.offset(), problem.to_owned()))
    }

    fn limit(&self, levels: usize) -> Parsed<()> {
        if levels > MAX_NESTING {
            return self.refuse(&format!("the expression nests more than {MAX_NESTING} levels deep"));
        }
        Ok(())
    }

    fn power(&self) -> u8 {
        match self.peek(0) {
            Token::Sign("|") => PIPE,
            Token::Sign("||") => OR,
            Token::Sign("&&") => AND,
            Token::Compare(_) => COMPARE,
            Token::Sign("[]") => FLATTEN,
            Token::Sign("[?") => FILTER,
            Token::Sign(".") => DOT,
            Token::Sign("[") => BRACKET,
            _ => 0,
        }
    }

    fn expression(&mut self, power: u8) -> Parsed {
        self.depth += 1;
        self.limit(self.depth)?;
        let mut left = self.operand()?;
        while power < self.power() {
            left = self.operator(left)?;
            // The other operators extend a list, so a chain of them gets no deeper.
            if matches!(left, Ast::Project { .. } | Ast::Compare(..)) {
                self.limit(left.height())?;
            }
        }
        self.limit(left.height())?;
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Parsed {
        if self.sees("[]") || self.sees("[?") || self.sees("[") && self.sees_subscript() {
            return self.operator(Ast::CURRENT);
        }
        let offset = self.offset();
        match self.next() {
            Token::Literal(value) => Ok(Ast::Literal(value)),
            Token::Name(name) if self.takes("(") => self.call(&name, offset),
            Token::Name(name) | Token::QuotedName(name) => Ok(Ast::Path(vec![name])),
            Token::Sign("@") => Ok(Ast::CURRENT),
            Token::Sign("*") => self.projection(Ast::CURRENT, Over::Values, STAR),
            Token::Sign("[") => self.list(),
            Token::Sign("{") => self.map(),
            Token::Sign("!") => Ok(Ast::Not(self.expression(NOT)?.into())),
            Token::Sign("(") => self.expression(0).and_then(|inner| self.expect(")").map(|()| inner)),
            Token::Number(_) => Err((offset, "a number needs backticks around it".to_owned())),
            _ => Err((offset, "expected a name or a value".to_owned())),
        }
    }

    fn sees_subscript(&self) -> bool {
        matches!(
            (self.peek(1), self.peek(2)),
            (Token::Number(_) | Token::Sign(":"), _) | (Token::Sign("*"), Token::Sign("]"))
        )
    }

    fn operator(&mut self, left: Ast) -> Parsed {
        let power = self.power();
        match self.next() {
            Token::Sign(".") if self.takes("*") => self.projection(left, Over::Values, DOT),
            Token::Sign(".") => Ok(step(left, self.after_dot(DOT)?)),
            Token::Sign("[]") => self.projection(left, Over::Flattened, FLATTEN),
            Token::Sign("[?") => {
                let condition = self.expression(0)?;
                self.expect("]")?;
                self.projection(left, Over::Filter(condition.into()), FILTER)
            }
            Token::Sign("[") => self.subscript(left),
            Token::Compare(comparator) => Ok(Ast::Compare(comparator, [left, self.expression(power)?].into())),
            _ => {
                let mut operands = match (power, left) {
                    (PIPE, Ast::Pipe(all)) | (OR, Ast::Or(all)) | (AND, Ast::And(all)) => all,
                    (_, left) => vec![left],
                };
                operands.push(self.expression(power)?);
                Ok(match power {
                    PIPE => Ast::Pipe(operands),
                    OR => Ast::Or(operands),
                    _ => Ast::And(operands),
                })
            }
        }
    }

    fn subscript(&mut self, left: Ast) -> Parsed {
        if self.takes("*") {
            self.expect("]")?;
            return self.projection(left, Over::Items, STAR);
        }
        let start = self.number();
        if !self.takes(":") {
            let Some(index) = start else { return self.refuse("expected a number, ':' or '*'") };
            self.expect("]")?;
            return Ok(step(left, Ast::Index(index)));
        }
        let (stop, stride) = (self.number(), self.takes(":").then(|| self.number()).flatten());
        if stride == Some(0) {
            return self.refuse("a slice's step cannot be 0");
        }
        self.expect("]")?;
        self.projection(left, Over::Slice([start, stop, stride].into()), STAR)
    }

    fn number(&mut self) -> Option<i64> {
        let Token::Number(number) = *self.peek(0) else { return None };
        self.next();
        Some(number)
    }

    fn projection(&mut self, source: Ast, over: Over, power: u8) -> Parsed {
        let each = match self.power() {
            ..STAR => Ast::CURRENT,
            _ if self.takes(".") => self.after_dot(power)?,
            _ => self.expression(power)?,
        };
        Ok(Ast::Project { source: source.into(), over, each: each.into() })
    }

    fn after_dot(&mut self, power: u8) -> Parsed {
        match self.peek(0) {
            Token::Name(_) | Token::QuotedName(_) | Token::Sign("*") => self.expression(power),
            _ => match (self.offset(), self.next()) {
                (_, Token::Sign("[")) => self.list(),
                (_, Token::Sign("{")) => self.map(),
                (offset, _) => Err((offset, "expected a name after '.'".to_owned())),
            },
        }
    }

    fn list(&mut self) -> Parsed {
        let mut items = vec![self.expression(0)?];
        while self.takes(",") {
            items.push(self.expression(0)?);
        }
        self.expect("]").map(|()| Ast::List(items))
    }

    fn map(&mut self) -> Parsed {
        let mut entries = Vec::new();
        loop {
            let offset = self.offset();
            let (Token::Name(key) | Token::QuotedName(key)) = self.next() else {
                return Err((offset, "expected a key".to_owned()));
            };
            self.expect(":")?;
            entries.push((key, self.expression(0)?));
            // Kyverno does not insist on commas, here or between arguments.
            if !self.takes(",") && self.takes("}") {
                return Ok(Ast::Map(entries));
            }
        }
    }

    fn call(&mut self, name: &str, offset: usize) -> Parsed {
        let function = functions::find(name).ok_or_else(|| (offset, format!("there is no function {name}")))?;
        let mut arguments = Vec::new();
        while !self.takes(")") {
            if *self.peek(0) == Token::End {
                return self.refuse("expected ')'");
            }
            let is_reference = self.takes("&");
            let argument = self.expression(0)?;
            arguments.push(if is_reference { Ast::Reference(argument.into()) } else { argument });
            self.takes(",");
        }
        let references: Vec<bool> = arguments.iter().map(|argument| matches!(argument, Ast::Reference(_))).collect();
        function.check(&references).map_err(|problem| (offset, problem))?;
        let literal = if let Some(Ast::Literal(first)) = arguments.first() { first.root().as_str() } else { None };
        let pattern = function.compile(literal).map_err(|problem| (offset, problem))?;
        Ok(Ast::Call { function, arguments, pattern })
    }
}

/// Joins fields into one path, so that a scope sees all of it.
fn step(left: Ast, right: Ast) -> Ast {
    match (left, right) {
        (Ast::Path(mut path), Ast::Path(more)) => {
            path.extend(more);
            Ast::Path(path)
        }
        (Ast::Path(path), Ast::Steps(mut steps)) if matches!(steps.first(), Some(Ast::Path(_))) => {
            steps[0] = step(Ast::Path(path), std::mem::replace(&mut steps[0], Ast::CURRENT));
            Ast::Steps(steps)
        }
        (Ast::Steps(mut steps), right) => {
            steps.push(right);
            Ast::Steps(steps)
        }
        (left, right) => Ast::Steps(vec![left, right]),
    }
}
