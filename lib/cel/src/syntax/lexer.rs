//! Cutting an expression into tokens.

use crate::value::Value;

#[derive(Clone)]
pub enum Token<'s> {
    Word(&'s str),
    Sign(&'static str),
    /// Without its sign, with which it may yet fit.
    Int(u64),
    Literal(Value<'static>),
    End,
}

/// The longer ones first.
const SIGNS: [&str; 24] = [
    "==", "!=", "<=", ">=", "&&", "||", "<", ">", "+", "-", "*", "/", "%", "!", "?", ":", ".", ",", "(", ")", "[", "]",
    "{", "}",
];

/// A problem, and the offset at which it is.
pub type Misread = (String, usize);

/// Each token with its offset. The last is the end.
pub fn tokens(source: &str) -> Result<Vec<(Token<'_>, usize)>, Misread> {
    let (mut rest, mut tokens) = (source, Vec::new());
    loop {
        rest = rest.trim_start();
        let offset = source.len() - rest.len();
        if rest.starts_with("//") {
            rest = rest.split_once('\n').map_or("", |(_, after)| after);
        } else if rest.is_empty() {
            tokens.push((Token::End, offset));
            return Ok(tokens);
        } else {
            tokens.push((token(&mut rest).map_err(|problem| (problem, offset))?, offset));
        }
    }
}

fn take_while<'s>(rest: &mut &'s str, fits: impl Fn(char) -> bool) -> &'s str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|letter| !fits(letter)).unwrap_or(rest.len()));
    taken
}

fn skip(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|letter: char| letter.is_ascii_digit())
}

fn token<'s>(rest: &mut &'s str) -> Result<Token<'s>, String> {
    if starts_with_digit(rest.strip_prefix('.').unwrap_or(rest)) {
        return number(rest).ok_or_else(|| "this is no number that fits".into());
    }
    let word = take_while(rest, |letter| letter.is_ascii_alphanumeric() || letter == '_');
    let prefix = word.to_ascii_lowercase();
    if matches!(&*prefix, "" | "r" | "b" | "br") && rest.starts_with(['"', '\'']) {
        let bytes = quoted(rest, prefix.contains('r'), prefix.contains('b'))?;
        let is_bytes = prefix.contains('b');
        return Ok(Token::Literal(if is_bytes {
            Value::Bytes(bytes.into())
        } else {
            Value::text(String::from_utf8_lossy(&bytes))
        }));
    }
    Ok(match word {
        "" => match SIGNS.into_iter().find(|sign| skip(rest, sign)) {
            Some(sign) => Token::Sign(sign),
            None => return Err(format!("{:?} has no meaning here", rest.chars().next().unwrap_or_default())),
        },
        "true" | "false" => Token::Literal(Value::Bool(word == "true")),
        "null" => Token::Literal(Value::Null),
        "in" => Token::Sign("in"),
        _ => Token::Word(word),
    })
}

fn number<'s>(rest: &mut &'s str) -> Option<Token<'s>> {
    let start = *rest;
    let radix = if skip(rest, "0x") { 16 } else { 10 };
    let digits = take_while(rest, |letter| letter.is_digit(radix));
    let whole = rest.len();
    for marks in [&["."][..], &["e+", "e-", "E+", "E-", "e", "E"]] {
        if let Some(after) =
            marks.iter().find_map(|mark| rest.strip_prefix(mark)).filter(|after| starts_with_digit(after))
        {
            *rest = after;
            take_while(rest, |letter| letter.is_ascii_digit());
        }
    }
    if rest.len() < whole {
        return Some(Token::Literal(Value::Double(start[..start.len() - rest.len()].parse().ok()?)));
    }
    let number = u64::from_str_radix(digits, radix).ok()?;
    Some(if skip(rest, "u") || skip(rest, "U") { Token::Literal(Value::Uint(number)) } else { Token::Int(number) })
}

fn quoted(rest: &mut &str, is_raw: bool, is_bytes: bool) -> Result<Vec<u8>, String> {
    let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| skip(rest, quote)).unwrap_or("'");
    let mut bytes = Vec::new();
    while !skip(rest, quote) {
        let mut letters = rest.chars();
        let letter = letters.next().filter(|letter| quote.len() == 3 || !matches!(letter, '\n' | '\r'));
        let mut letter = letter.ok_or("this string has no end")?;
        *rest = letters.as_str();
        if letter == '\\' && !is_raw {
            let is_byte = is_bytes && !rest.starts_with(['u', 'U']);
            letter = escape(rest).ok_or("this string has an unknown escape; write a backslash as \\\\")?;
            if is_byte {
                bytes.push(letter as u8);
                continue;
            }
        }
        bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes());
    }
    Ok(bytes)
}

fn escape(rest: &mut &str) -> Option<char> {
    let (start, end, radix) = match *rest.as_bytes().first()? {
        b'x' | b'X' => (1, 3, 16),
        b'u' => (1, 5, 16),
        b'U' => (1, 9, 16),
        b'0'..=b'3' => (0, 3, 8),
        letter => {
            let place = b"abfnrtv\\?\"'`".iter().position(|known| *known == letter)?;
            *rest = &rest[1..];
            return Some(b"\x07\x08\x0c\n\r\t\x0b\\?\"'`"[place].into());
        }
    };
    let code = u32::from_str_radix(rest.get(start..end)?, radix).ok()?;
    *rest = &rest[end..];
    char::from_u32(code)
}
