//! Going through an expression without parsing it.

/// The characters outside strings and comments, with their places.
pub fn code(expression: &str) -> impl Iterator<Item = (usize, char)> {
    let (mut letters, mut quote) = (expression.char_indices(), None);
    std::iter::from_fn(move || {
        loop {
            let (at, letter) = letters.next()?;
            match (quote, letter) {
                (Some(_), '\\') => _ = letters.next(),
                (Some(open), _) => quote = (letter != open).then_some(open),
                (None, '"' | '\'') => quote = Some(letter),
                (None, '/') if expression[at..].starts_with("//") => _ = letters.find(|(_, letter)| *letter == '\n'),
                (None, _) => return Some((at, letter)),
            }
        }
    })
}

/// Those of them that are in no bracket which opens in `text`. A bracket that closes an earlier one is among them.
pub fn top_level(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0_usize;
    code(text).filter(move |(_, letter)| {
        match letter {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' if depth > 0 => depth -= 1,
            _ => return depth == 0,
        }
        false
    })
}
