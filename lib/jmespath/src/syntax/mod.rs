//! From text to a tree.

mod ast;
mod lexer;
mod parser;

pub use self::ast::{Ast, Comparator, Over};

const MAX_BYTES: usize = 1 << 20;

pub fn parse(source: &str) -> Result<Ast, String> {
    if source.len() > MAX_BYTES {
        return Err(format!("the expression is longer than {} MiB", MAX_BYTES >> 20));
    }
    lexer::tokens(source).and_then(parser::parse).map_err(|(offset, problem)| match source.get(..offset) {
        Some(before) if offset < source.len() => format!("{problem}, at character {}", before.chars().count() + 1),
        _ => format!("{problem}, at the end"),
    })
}
