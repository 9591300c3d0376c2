//! A parsed expression.

use regex_lite::Regex;
use stile_values::Doc;

use crate::functions::Function;

pub enum Ast {
    /// Fields, each inside the last. With none it is `@`.
    Path(Vec<String>),
    Literal(Doc),
    /// `a[0].b`: each starts from the last one's result.
    Steps(Vec<Ast>),
    /// As steps, but a missing key is null.
    Pipe(Vec<Ast>),
    Index(i64),
    Project {
        source: Box<Ast>,
        over: Over,
        each: Box<Ast>,
    },
    Or(Vec<Ast>),
    And(Vec<Ast>),
    Not(Box<Ast>),
    Compare(Comparator, Box<[Ast; 2]>),
    List(Vec<Ast>),
    Map(Vec<(String, Ast)>),
    /// `pattern` is the first argument, compiled, if that is a literal regular expression.
    Call {
        function: &'static Function,
        arguments: Vec<Ast>,
        pattern: Option<Box<Regex>>,
    },
    /// `&a`, as a function's argument.
    Reference(Box<Ast>),
}

/// Which parts of its source a projection visits.
pub enum Over {
    Items,
    Values,
    Flattened,
    Filter(Box<Ast>),
    Slice(Box<[Option<i64>; 3]>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Comparator {
    Equal,
    NotEqual,
    Less,
    AtMost,
    More,
    AtLeast,
}

impl Ast {
    pub const CURRENT: Self = Self::Path(Vec::new());

    pub fn each_child<'a>(&'a self, visit: &mut dyn FnMut(&'a Self)) {
        match self {
            Self::Path(_) | Self::Literal(_) | Self::Index(_) => {}
            Self::Steps(all) | Self::Pipe(all) | Self::Or(all) | Self::And(all) | Self::List(all) => {
                all.iter().for_each(visit);
            }
            Self::Project { source, over, each } => {
                visit(source);
                if let Over::Filter(condition) = over {
                    visit(condition);
                }
                visit(each);
            }
            Self::Not(only) | Self::Reference(only) => visit(only),
            Self::Compare(_, both) => both.iter().for_each(visit),
            Self::Map(entries) => entries.iter().for_each(|(_, value)| visit(value)),
            Self::Call { arguments, .. } => arguments.iter().for_each(visit),
        }
    }

    pub fn height(&self) -> usize {
        let mut below = 0;
        self.each_child(&mut |child| below = below.max(child.height()));
        below + 1
    }
}
