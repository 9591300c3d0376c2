//! What an expression reads and calls.

use crate::syntax::Ast;

pub fn paths(ast: &Ast) -> Vec<Vec<&str>> {
    let mut found = Vec::new();
    add_paths(ast, &mut found);
    let mut seen = std::collections::BTreeSet::new();
    found.into_iter().filter(|path| seen.insert(*path)).map(|path| path.iter().map(String::as_str).collect()).collect()
}

fn add_paths<'a>(ast: &'a Ast, found: &mut Vec<&'a [String]>) {
    match ast {
        Ast::Path(path) => found.push(path),
        Ast::Reference(_) => {}
        // What follows the first operand starts from its result.
        Ast::Steps(operands) | Ast::Pipe(operands) => operands.iter().take(1).for_each(|first| add_paths(first, found)),
        Ast::Project { source, .. } => add_paths(source, found),
        _ => ast.each_child(&mut |child| add_paths(child, found)),
    }
}

pub fn functions(ast: &Ast) -> Vec<&'static str> {
    let mut found = Vec::new();
    add_functions(ast, &mut found);
    found
}

fn add_functions(ast: &Ast, found: &mut Vec<&'static str>) {
    if let Ast::Call { function, .. } = ast
        && !found.contains(&function.name)
    {
        found.push(function.name);
    }
    ast.each_child(&mut |child| add_functions(child, found));
}
