//! From text to tokens.

use stile_values::Doc;

use super::ast::Comparator;

/// A byte offset, and what is wrong there.
pub type Problem = (usize, String);

#[derive(PartialEq)]
pub enum Token {
    Name(String),
    QuotedName(String),
    Number(i64),
    Literal(Doc),
    Compare(Comparator),
    Sign(&'static str),
    End,
}

const COMPARATORS: [(&str, Comparator); 6] = [
    ("==", Comparator::Equal),
    ("!=", Comparator::NotEqual),
    ("<=", Comparator::AtMost),
    (">=", Comparator::AtLeast),
    ("<", Comparator::Less),
    (">", Comparator::More),
];
const SIGNS: [&str; 18] =
    [".", "[?", "[]", "||", "&&", "*", ",", ":", "{", "}", "[", "]", "(", ")", "@", "|", "&", "!"];

/// Each token with its offset.
pub fn tokens(source: &str) -> Result<Vec<(usize, Token)>, Problem> {
    let (mut rest, mut found) = (source, Vec::new());
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\n', '\r']);
        let offset = source.len() - rest.len();
        let Some(first) = rest.chars().next() else {
            found.push((offset, Token::End));
            return Ok(found);
        };
        let (token, length) = token(first, rest).map_err(|problem| (offset, problem))?;
        found.push((offset, token));
        rest = &rest[length..];
    }
}

fn token(first: char, text: &str) -> Result<(Token, usize), String> {
    let run = |belongs: fn(&u8) -> bool| &text[..1 + text.bytes().skip(1).take_while(belongs).count()];
    Ok(match first {
        'a'..='z' | 'A'..='Z' | '_' => {
            let name = run(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
            (Token::Name(name.to_owned()), name.len())
        }
        '-' | '0'..='9' => match run(u8::is_ascii_digit) {
            "-" => return Err("a name with '-' needs double quotes".to_owned()),
            digits => (Token::Number(digits.parse().map_err(|_| "the number is too large")?), digits.len()),
        },
        '"' => {
            let length = quoted_length(text)?;
            let name = Doc::parse(&text[..length]).map_err(|_| "the quoted name is not a JSON string")?;
            (Token::QuotedName(name.root().as_str().unwrap_or_default().to_owned()), length)
        }
        '`' => {
            let length = quoted_length(text)?;
            let literal = Doc::parse(text[1..length - 1].replace("\\`", "`"));
            (Token::Literal(literal.map_err(|_| "what is between backticks must be JSON")?), length)
        }
        '\'' => {
            // A backslash escapes a quote and nothing else, not even a backslash.
            let mut quotes = text.match_indices('\'').skip(1).map(|(at, _)| at);
            let end = quotes.find(|at| !text[..*at].ends_with('\\')).ok_or("the quote is never closed")?;
            (Token::Literal(Doc::build(|out| out.string(&text[1..end].replace("\\'", "'")))), end + 1)
        }
        _ => match COMPARATORS.iter().find(|(sign, _)| text.starts_with(sign)) {
            Some((sign, comparator)) => (Token::Compare(*comparator), sign.len()),
            None => {
                let sign = SIGNS.iter().find(|sign| text.starts_with(**sign));
                let sign = sign.ok_or_else(|| format!("{first:?} is not allowed outside quotes"))?;
                (Token::Sign(sign), sign.len())
            }
        },
    })
}

/// Up to and with the next unescaped copy of the first byte.
fn quoted_length(text: &str) -> Result<usize, &'static str> {
    let (bytes, mut at) = (text.as_bytes(), 1);
    loop {
        match bytes.get(at).ok_or("the quote is never closed")? {
            b'\\' => at += 2,
            byte if *byte == bytes[0] => return Ok(at + 1),
            _ => at += 1,
        }
    }
}
