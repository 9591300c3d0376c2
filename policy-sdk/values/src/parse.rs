//! JSON text to the flat form, in one pass and one allocation. A serde visitor could not keep the
//! spelling of numbers.

use std::fmt;

use crate::{Builder, Doc, MAX_DEPTH};

/// Why a text is not JSON, and where. It never quotes the text, which may be a Secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JsonError {
    pub problem: String,
    pub line: usize,
    pub column: usize,
}

impl fmt::Display for JsonError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at line {}, column {}", self.problem, self.line, self.column)
    }
}

impl std::error::Error for JsonError {}

impl Doc {
    /// Reads JSON nested no deeper than [`MAX_DEPTH`].
    pub fn parse(json: impl AsRef<[u8]>) -> Result<Self, JsonError> {
        Self::parse_wrapped(json.as_ref(), 0)
    }

    /// As [`Doc::parse`], for an object inside `wrappers` levels that do not count toward the limit.
    pub fn parse_wrapped(json: &[u8], wrappers: usize) -> Result<Self, JsonError> {
        let text = std::str::from_utf8(json).map_err(|error| locate(json, error.valid_up_to(), Fault::NotUtf8))?;
        let mut parser = Parser { text, at: 0, unescaped: String::new() };
        // Length prefixes make a typical object a fifth larger than its JSON.
        let mut out = Builder::with_capacity(json.len() + json.len() / 3 + 8);
        let parsed = parser.value(&mut out, MAX_DEPTH + wrappers).and_then(|()| match parser.next_token() {
            None => Ok(()),
            Some(_) => Err(Fault::Expected("the end of the JSON")),
        });
        parsed.map(|()| out.finish()).map_err(|fault| locate(json, parser.at, fault))
    }
}

enum Fault {
    NotUtf8,
    TooDeep,
    Expected(&'static str),
}

fn locate(json: &[u8], at: usize, fault: Fault) -> JsonError {
    let before = json.get(..at).unwrap_or(json);
    let problem = match fault {
        Fault::NotUtf8 => "the text is not UTF-8".to_owned(),
        Fault::TooDeep => format!("nesting is deeper than the limit of {MAX_DEPTH}"),
        Fault::Expected(what) if at >= json.len() => format!("expected {what}, but the JSON ends"),
        Fault::Expected(what) => format!("expected {what}"),
    };
    JsonError {
        problem,
        line: 1 + before.iter().filter(|&&byte| byte == b'\n').count(),
        column: 1 + before.iter().rev().take_while(|&&byte| byte != b'\n').count(),
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    unescaped: String,
}

impl Parser<'_> {
    #[inline]
    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn next_token(&mut self) -> Option<u8> {
        while matches!(self.peek(), Some(b' ' | b'\n' | b'\r' | b'\t')) {
            self.at += 1;
        }
        self.peek()
    }

    #[inline]
    fn eat_token(&mut self, byte: u8) -> bool {
        self.eat(byte) || (self.next_token().is_some() && self.eat(byte))
    }

    fn value(&mut self, out: &mut Builder, levels_left: usize) -> Result<(), Fault> {
        match self.next_token() {
            Some(b'{' | b'[') if levels_left == 0 => return Err(Fault::TooDeep),
            Some(b'{') => out.map(|out| self.entries(out, levels_left - 1))?,
            Some(b'[') => out.list(|out| self.items(out, levels_left - 1))?,
            Some(b'"') => out.string(self.string()?),
            Some(b'-' | b'0'..=b'9') => out.number(self.number()?),
            _ if self.eat_word("true") => out.bool(true),
            _ if self.eat_word("false") => out.bool(false),
            _ if self.eat_word("null") => out.null(),
            _ => return Err(Fault::Expected("a JSON value")),
        }
        Ok(())
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let found = self.text.as_bytes()[self.at..].starts_with(word.as_bytes());
        self.at += if found { word.len() } else { 0 };
        found
    }

    #[inline]
    fn entries(&mut self, out: &mut Builder, levels_left: usize) -> Result<(), Fault> {
        self.at += 1;
        if self.eat_token(b'}') {
            return Ok(());
        }
        loop {
            if self.next_token() != Some(b'"') {
                return Err(Fault::Expected("a key in double quotes"));
            }
            out.key(self.string()?);
            if !self.eat_token(b':') {
                return Err(Fault::Expected("':'"));
            }
            self.value(out, levels_left)?;
            if !self.eat_token(b',') {
                return self.eat(b'}').then_some(()).ok_or(Fault::Expected("',' or '}'"));
            }
        }
    }

    #[inline]
    fn items(&mut self, out: &mut Builder, levels_left: usize) -> Result<(), Fault> {
        self.at += 1;
        if self.eat_token(b']') {
            return Ok(());
        }
        loop {
            self.value(out, levels_left)?;
            if !self.eat_token(b',') {
                return self.eat(b']').then_some(()).ok_or(Fault::Expected("',' or ']'"));
            }
        }
    }

    fn number(&mut self) -> Result<&str, Fault> {
        let start = self.at;
        self.eat(b'-');
        if !self.eat(b'0') {
            self.digits()?;
        }
        if self.eat(b'.') {
            self.digits()?;
        }
        if self.eat(b'e') || self.eat(b'E') {
            let _signed = self.eat(b'+') || self.eat(b'-');
            self.digits()?;
        }
        Ok(&self.text[start..self.at])
    }

    fn digits(&mut self) -> Result<(), Fault> {
        let start = self.at;
        while self.peek().is_some_and(|byte| byte.is_ascii_digit()) {
            self.at += 1;
        }
        (self.at > start).then_some(()).ok_or(Fault::Expected("a digit"))
    }

    #[inline]
    fn string(&mut self) -> Result<&str, Fault> {
        let start = self.at + 1;
        self.at = start + plain_run(&self.text.as_bytes()[start..]);
        if self.eat(b'"') { Ok(&self.text[start..self.at - 1]) } else { self.escaped_string(start) }
    }

    fn escaped_string(&mut self, mut start: usize) -> Result<&str, Fault> {
        self.unescaped.clear();
        loop {
            self.unescaped.push_str(&self.text[start..self.at]);
            if self.eat(b'"') {
                return Ok(&self.unescaped);
            }
            if !self.eat(b'\\') {
                return Err(Fault::Expected("a closing quote"));
            }
            let character = self.escape()?;
            self.unescaped.push(character);
            start = self.at;
            self.at += plain_run(&self.text.as_bytes()[start..]);
        }
    }

    fn escape(&mut self) -> Result<char, Fault> {
        let character = match self.peek() {
            Some(byte @ (b'"' | b'\\' | b'/')) => char::from(byte),
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'u') => return self.unicode_escape(),
            _ => return Err(Fault::Expected("a JSON escape")),
        };
        self.at += 1;
        Ok(character)
    }

    /// Half a surrogate pair becomes U+FFFD, as it does in the API server.
    fn unicode_escape(&mut self) -> Result<char, Fault> {
        let unit = self.code_unit(self.at - 1).ok_or(Fault::Expected("four hex digits"))?;
        self.at += 5;
        let next = self.code_unit(self.at);
        let character = char::decode_utf16(std::iter::once(unit).chain(next)).next().and_then(Result::ok);
        if character.is_some_and(|character| character.len_utf16() == 2) {
            self.at += 6;
        }
        Ok(character.unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn code_unit(&self, at: usize) -> Option<u16> {
        let digits = self.text.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
    }
}

/// How many bytes come before the first quote, backslash or control character. Looks at eight at a
/// time: subtracting borrows into a byte's top bit only where that byte was too small.
#[inline]
pub(crate) fn plain_run(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let hits = (below(word, 0x20) | equal(word, b'"') | equal(word, b'\\')) & (ONES << 7);
        if hits != 0 {
            return index * 8 + hits.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|&&byte| byte >= 0x20 && byte != b'"' && byte != b'\\').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_order_and_the_spelling_of_numbers() {
        let json = r#"{"z":123456789012345678901234567890,"a":[1.50,-0,1e400],"e":{}}"#;
        assert_eq!(Doc::parse(json).unwrap().to_string(), json);
    }

    #[test]
    fn reads_surrogates_as_the_api_server_does() {
        let doc = Doc::parse(r#""\ud83d\ude00 \ud83d\u0041 \ude00""#).unwrap();
        assert_eq!(doc.root().as_str(), Some("😀 \u{fffd}A \u{fffd}"));
    }

    #[test]
    fn errors_name_the_place() {
        let error = Doc::parse("{\n  \"a\": 1,\n}").unwrap_err();
        assert_eq!(error.to_string(), "expected a key in double quotes at line 3, column 1");
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(Doc::parse(nested(100)).unwrap().root().depth(), 100);
        assert!(Doc::parse(nested(101)).unwrap_err().problem.contains("limit of 100"));
        assert!(Doc::parse("[".repeat(1 << 20)).unwrap_err().problem.contains("limit of 100"));
    }
}
