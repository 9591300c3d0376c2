//! JMESPath as Kyverno evaluates it, with Kyverno's functions, over the flat form.
//!
//! Unlike in the JMESPath specification, a key that a map lacks is an error. It is null only where an operator, a
//! projection, a multi-select or a function takes it as an operand.

mod budget;
mod eval;
mod functions;
mod image;
mod json;
mod quantity;
mod reads;
mod scope;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

use std::fmt;

pub use stile_go::wildcard_matches;
use stile_values::Doc;

use self::budget::Budget;
use self::eval::Evaluator;
pub use self::image::{Image, image};
pub use self::quantity::quantity;
pub use self::scope::{Error, Scope};
use self::syntax::Ast;
pub use self::value::{Text, Value};

pub struct Expr {
    source: String,
    ast: Ast,
}

/// Also refuses an unknown function, a wrong number of arguments, and a literal pattern that does not compile.
pub fn parse(source: &str) -> Result<Expr, String> {
    Ok(Expr { ast: syntax::parse(source)?, source: source.to_owned() })
}

/// The first document of a YAML text.
pub fn parse_yaml(text: &str) -> Result<Doc, String> {
    let value = functions::yaml::parse(text).and_then(|value| Budget::default().admit(value));
    value.map(|value| value.to_doc()).map_err(|fault| Error::from(fault).to_string())
}

impl Expr {
    /// Evaluates against the scope's variables.
    pub fn eval<'a>(&'a self, scope: &dyn Scope<'a>) -> Result<Value<'a>, Error> {
        Ok(Evaluator::new(scope).eval(&self.ast, None)?)
    }

    /// Evaluates against `root`. The scope gives only the time and randomness.
    pub fn search<'a>(&'a self, root: &Value<'a>, scope: &dyn Scope<'a>) -> Result<Value<'a>, Error> {
        Ok(Evaluator::new(scope).eval(&self.ast, Some(root))?)
    }

    /// The paths of fields that it reads from the root. An empty one is the whole root.
    pub fn reads(&self) -> Vec<Vec<&str>> {
        reads::paths(&self.ast)
    }

    /// The names of the functions that it calls.
    pub fn functions(&self) -> Vec<&'static str> {
        reads::functions(&self.ast)
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}
