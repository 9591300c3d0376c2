//! Where in a file a problem is. One in an expression ends with its position there, as `, at LINE:COLUMN`.

use stile_api::Invalid;
use stile_manifest::Manifest;

const MARK: &str = ", at ";

pub struct Located {
    pub line: usize,
    pub column: Option<usize>,
    /// Without its position in the expression, if there is a column to take its place.
    pub invalid: Invalid,
}

/// `LINE` or `LINE:COLUMN`.
pub fn position(line: usize, column: Option<usize>) -> String {
    column.map_or_else(|| line.to_string(), |column| format!("{line}:{column}"))
}

pub(super) fn with_position(problem: &str, source: &str, offset: usize) -> String {
    let before = source.get(..offset).unwrap_or_default();
    let column = before.chars().rev().take_while(|letter| *letter != '\n').count() + 1;
    let text = format!("{MARK}{}:{column}", before.split('\n').count());
    match problem.split_once("; ") {
        Some((cause, hint)) => format!("{cause}{text}; {hint}"),
        None => format!("{problem}{text}"),
    }
}

pub fn locate(manifest: &Manifest, invalid: &Invalid) -> Located {
    let exact = || {
        let (cause, rest) = invalid.problem.rsplit_once(MARK).filter(|_| invalid.path.ends_with("xpression"))?;
        let (position, hint) = rest.split_at(rest.find(';').unwrap_or(rest.len()));
        let (line, column) = position.split_once(':')?;
        let (line, column) = manifest.position_in(&invalid.path, line.parse().ok()?, column.parse().ok()?)?;
        Some(Located { line, column: Some(column), invalid: Invalid::new(&*invalid.path, format!("{cause}{hint}")) })
    };
    exact().unwrap_or_else(|| Located { line: manifest.line_of(&invalid.path), column: None, invalid: invalid.clone() })
}
