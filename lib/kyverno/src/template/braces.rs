//! Finding the `{{ }}` in a string, from the inside out.

pub enum Token<V> {
    Letter(char),
    Variable(V),
}

/// Replaces each `{{ }}` that has no other in it. Single braces inside must pair up.
pub fn with_innermost_variables<V>(
    tokens: Vec<Token<V>>,
    parse: impl Fn(Vec<Token<V>>) -> Result<V, String>,
) -> Result<Vec<Token<V>>, String> {
    let (mut done, mut rest) = (Vec::new(), tokens.into_iter());
    while !rest.as_slice().is_empty() {
        let is_escaped = matches!(done.last(), Some(Token::Letter('\\')));
        let Some(length) = variable_length(rest.as_slice()).filter(|_| !is_escaped) else {
            done.extend(rest.next());
            continue;
        };
        let mut inner: Vec<Token<V>> = rest.by_ref().take(length).skip(2).collect();
        inner.truncate(length - 4);
        // `{{- }}` keeps Kyverno from evaluating the value again, which is never done here.
        let start = inner.iter().position(|token| !matches!(token, Token::Letter(letter) if letter.is_whitespace()));
        if let Some(start) = start.filter(|start| matches!(inner[*start], Token::Letter('-'))) {
            inner.remove(start);
        }
        done.push(Token::Variable(parse(inner)?));
    }
    Ok(done)
}

fn variable_length<V>(tokens: &[Token<V>]) -> Option<usize> {
    let [Token::Letter('{'), Token::Letter('{'), inner @ ..] = tokens else { return None };
    let mut is_in_braces = false;
    for (at, token) in inner.iter().enumerate() {
        match (token, is_in_braces) {
            (Token::Letter('{'), true) => return None,
            (Token::Letter('{'), false) => is_in_braces = true,
            (Token::Letter('}'), true) => is_in_braces = false,
            (Token::Letter('}'), false) => {
                return matches!(inner.get(at + 1), Some(Token::Letter('}'))).then_some(at + 4);
            }
            _ => {}
        }
    }
    None
}
