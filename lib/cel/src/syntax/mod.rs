//! From text to an expression in which every name is resolved.

mod calls;
mod lexer;
mod names;
mod parser;

pub use self::parser::{outline, parse};
use crate::input::Input;
use crate::library::Function;
use crate::operators::Operator;
use crate::value::Value;

pub enum Expr {
    Constant(Value<'static>),
    Input(Input),
    /// By its place among the policy's variables.
    Variable(usize),
    /// By how many names were bound after it.
    Local(usize),
    Child {
        parent: Box<Expr>,
        key: Box<Expr>,
        access: Access,
    },
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// `||` if true is decisive, and `&&` if false is.
    Logic {
        decisive: bool,
        terms: Vec<Expr>,
    },
    Choice(Box<Expr>, Box<Expr>, Box<Expr>),
    /// Each item, and whether it is marked with `?`.
    List(Vec<(Expr, bool)>),
    Map(Vec<(Expr, Expr, bool)>),
    /// An initialiser: the name of its type, and its fields.
    Object(String, Vec<(String, Expr, bool)>),
    /// A method's receiver is its first argument.
    Call(Vec<Function>, Vec<Expr>),
    /// `orValue` if it unwraps, and else `or`.
    Or {
        optional: Box<Expr>,
        otherwise: Box<Expr>,
        unwraps: bool,
    },
    Bind(Box<Expr>, Box<Expr>),
    Loop(Box<Loop>),
    /// Only in an [`outline`]: a key, a right operand or a field's value, with the offset of its name or operator.
    At(usize, Box<Expr>),
}

impl Expr {
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Constant(Value::String(text)) = self { Some(text) } else { None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Plain,
    Optional,
    /// `has()`.
    Test,
}

pub struct Loop {
    pub fold: Fold,
    pub range: Expr,
    /// Whether it binds a key or index, and a value.
    pub takes_both: bool,
    pub filter: Option<Expr>,
    pub body: Expr,
}

/// What becomes of the results of a loop's body.
#[derive(Clone, Copy, PartialEq)]
pub enum Fold {
    All,
    Exists,
    ExistsOne,
    List,
    Map,
    MapEntries,
    SortBy,
    OptionalMap,
    OptionalFlatMap,
}
