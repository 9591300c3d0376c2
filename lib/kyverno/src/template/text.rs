//! A string with `{{ variables }}`. It is parsed before any value is put in, so a value is never taken for one.

use std::fmt;
use std::rc::Rc;

use serde::Deserialize;
use stile_jmespath::{Error, Expr, Scope, Value, parse};

use super::braces::{Token, with_innermost_variables};
use super::splice::Source;
use crate::reads::Reads;

const MAX_NESTING: usize = 8;

/// What variables are evaluated against.
#[derive(Clone, Copy)]
pub struct Env<'s, 'a> {
    pub scope: &'s dyn Scope<'a>,
    /// The scope between `{{ }}`, where on a DELETE `request.object` is the old object.
    pub braced: &'s dyn Scope<'a>,
    pub reads: &'s Reads,
    pub has_target: bool,
}

#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Text(pub Vec<Part>);

pub enum Part {
    Literal(String),
    Variable(Rc<Query>),
}

/// A JMESPath expression, which may itself have variables in it.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub enum Query {
    Parsed(Expr),
    Nested(Text),
    /// `{{ @ }}`: a field of the request's object, and the same field of a rule's target.
    Own(Box<[Expr; 2]>),
}

impl TryFrom<String> for Text {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text, "@")
    }
}

impl TryFrom<String> for Query {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::of(Text::try_from(text)?)
    }
}

impl Text {
    /// `own_field` is the expression that `{{ @ }}` stands for.
    pub fn parse(text: &str, own_field: &str) -> Result<Self, String> {
        if !text.contains("{{") {
            return Ok(Self::literal(text));
        }
        let mut tokens: Vec<Token<Query>> = text.chars().map(Token::Letter).collect();
        for _ in 0..=MAX_NESTING {
            let count = tokens.len();
            tokens = with_innermost_variables(tokens, |inner| {
                let source = Self::of(inner);
                let is_own = source.constant().is_some_and(|source| source.trim() == "@");
                if is_own { Query::own(own_field) } else { Query::of(source) }
            })?;
            if tokens.len() == count {
                return Ok(Self::of(tokens));
            }
        }
        Err(format!("variables are nested more than {MAX_NESTING} deep"))
    }

    pub fn literal(text: &str) -> Self {
        Self(vec![Part::Literal(text.to_owned())])
    }

    fn of(tokens: Vec<Token<Query>>) -> Self {
        let mut parts = Vec::new();
        for token in tokens {
            match (token, parts.last_mut()) {
                (Token::Letter('{'), Some(Part::Literal(text))) if text.ends_with("\\{") => {
                    text.replace_range(text.len() - 2.., "{{");
                }
                (Token::Letter(letter), Some(Part::Literal(text))) => text.push(letter),
                (Token::Letter(letter), _) => parts.push(Part::Literal(letter.into())),
                (Token::Variable(query), _) => parts.push(Part::Variable(Rc::new(query))),
            }
        }
        Self(parts)
    }

    /// Its text, if it has no variable.
    pub fn constant(&self) -> Option<&str> {
        match &self.0[..] {
            [] => Some(""),
            [Part::Literal(text)] => Some(text),
            _ => None,
        }
    }

    /// Its text with `placeholder(n)` for each variable, and those variables.
    pub fn take_variables(self, placeholder: impl Fn(usize) -> String) -> (String, Vec<Rc<Query>>) {
        let (mut text, mut variables) = (String::new(), Vec::new());
        for part in self.0 {
            match part {
                Part::Literal(literal) => text.push_str(&literal),
                Part::Variable(query) => {
                    text.push_str(&placeholder(variables.len()));
                    variables.push(query);
                }
            }
        }
        (text, variables)
    }

    /// A variable that stands alone keeps its type.
    pub fn render<'a>(&'a self, env: Env<'_, 'a>) -> Result<Value<'a>, Error> {
        match &self.0[..] {
            [Part::Literal(text)] => Ok(text.as_str().into()),
            [Part::Variable(query)] => query.substitute(env),
            _ => self.string(env).map(Value::from),
        }
    }

    pub fn string<'a>(&'a self, env: Env<'_, 'a>) -> Result<String, Error> {
        self.join(|query| query.substitute(env).map(|value| as_text(&value)))
    }

    /// For a message, which must not fail: a variable without a value stays as it is written.
    pub fn message<'a>(&'a self, env: Env<'_, 'a>) -> String {
        let each = |query: &'a Query| match query.substitute(env) {
            Ok(value) => Ok(as_text(&value)),
            Err(_) => Ok(format!("{{{{ {query} }}}}")),
        };
        env.reads.apart(|| self.join(each)).unwrap_or_default()
    }

    fn join<'a>(&'a self, variable: impl Fn(&'a Query) -> Result<String, Error>) -> Result<String, Error> {
        let each = self.0.iter().map(|part| match part {
            Part::Literal(text) => Ok(text.clone()),
            Part::Variable(query) => variable(query),
        });
        each.collect()
    }
}

impl Query {
    fn of(source: Text) -> Result<Self, String> {
        match source.constant().map(str::trim) {
            Some(code) => parse(code).map(Self::Parsed).map_err(|problem| format!("{}: {problem}", shortened(code))),
            None => Ok(Self::Nested(source)),
        }
    }

    fn own(field: &str) -> Result<Self, String> {
        match field.strip_prefix("request.object") {
            Some(path) => Ok(Self::Own(Box::new([parse(field)?, parse(&format!("target{path}"))?]))),
            None => Self::of(Text::literal(field)),
        }
    }

    /// The expression, with its own variables put in.
    pub fn expr<'a>(&'a self, env: Env<'_, 'a>) -> Result<&'a Expr, Error> {
        let parts = match self {
            Self::Parsed(expr) => return Ok(expr),
            Self::Own(both) => return Ok(&both[usize::from(env.has_target)]),
            Self::Nested(Text(parts)) => parts,
        };
        let mut source = Source::default();
        for part in parts {
            let added = match part {
                Part::Literal(code) => source.code(code),
                Part::Variable(query) => {
                    let reads = env.reads.count();
                    let text = as_text(&query.substitute(env)?);
                    // What was made of the policy's own words alone may be an expression.
                    if env.reads.count() == reads { source.code(&text) } else { source.data(&text) }
                }
            };
            added.map_err(|problem| self.blame(Error::Unable(problem)))?;
        }
        let expr = source.finish().and_then(|code| parse(code.trim())).map_err(|problem| self.blame(problem))?;
        // Values borrow from it, and the host resets the whole memory after this request.
        Ok(Box::leak(Box::new(expr)))
    }

    pub fn eval<'a>(&'a self, env: Env<'_, 'a>) -> Result<Value<'a>, Error> {
        self.expr(env)?.eval(env.scope)
    }

    pub fn search<'a>(&'a self, root: &Value<'a>, env: Env<'_, 'a>) -> Result<Value<'a>, Error> {
        self.expr(env)?.search(root, env.scope)
    }

    pub fn substitute<'a>(&'a self, env: Env<'_, 'a>) -> Result<Value<'a>, Error> {
        self.expr(env)?.eval(env.braced).map_err(|error| self.blame(error))
    }

    pub fn blame(&self, problem: impl Into<Error>) -> Error {
        let problem = problem.into();
        let text = format!("{}: {problem}", shortened(self.to_string().trim()));
        if matches!(problem, Error::Unable(_)) { Error::Unable(text) } else { Error::Failed(text) }
    }
}

fn shortened(code: &str) -> String {
    code.char_indices().nth(200).map_or_else(|| code.to_owned(), |(end, _)| format!("{}...", &code[..end]))
}

/// A string as it is, and anything else as JSON.
pub fn as_text(value: &Value<'_>) -> String {
    value.as_str().map_or_else(|| value.to_json(), str::to_owned)
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Parsed(expr) => expr.fmt(f),
            Self::Nested(text) => text.fmt(f),
            Self::Own(_) => f.write_str("@"),
        }
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|part| match part {
            Part::Literal(text) => f.write_str(text),
            Part::Variable(query) => write!(f, "{{{{ {query} }}}}"),
        })
    }
}
