//! YAML that kubectl takes and the specification does not, respelled for a strict parser.
//!
//! The common case is a line inside brackets or quotes that is indented no deeper than its key. The others are a
//! comment with no space before it, the escape `\'`, and a lone `-` in brackets. No line is added or removed.

use stile_values::MAX_REVIEW_BYTES;

/// The parser holds every token between brackets in memory, at some 200 bytes each, until it knows that they are no key.
pub const MAX_FLOW_TOKENS: usize = 500_000;

/// The strict spelling of `text`, if it differs. Fails with the offset of brackets that hold too many tokens.
pub fn respell(text: &str) -> Result<Option<String>, usize> {
    let mut scan = Scan { text, at: 0, line_start: 0, parent: 0, out: String::new(), copied: 0 };
    scan.block()?;
    Ok((scan.copied > 0).then(|| scan.out + &text[scan.copied..]))
}

struct Scan<'a> {
    text: &'a str,
    at: usize,
    line_start: usize,
    /// The column of the key or dash that the current value belongs to.
    parent: usize,
    out: String,
    /// How much of `text` is in `out`.
    copied: usize,
}

impl Scan<'_> {
    fn peek(&self, ahead: usize) -> Option<u8> {
        self.text.as_bytes().get(self.at + ahead).copied()
    }

    fn is_blank(&self, ahead: usize) -> bool {
        self.peek(ahead).is_none_or(|byte| byte.is_ascii_whitespace())
    }

    fn skip_until(&mut self, stop: impl Fn(u8) -> bool) {
        while self.peek(0).is_some_and(|byte| !stop(byte)) {
            self.at += 1;
        }
    }

    /// Puts `new` in place of the next `length` bytes.
    fn replace(&mut self, length: usize, new: &str) {
        self.out.extend([&self.text[self.copied..self.at], new]);
        self.at += length;
        self.copied = self.at;
    }

    fn block(&mut self) -> Result<(), usize> {
        // Where the node starts that a `:` would make a key.
        let mut node = None;
        while let Some(byte) = self.peek(0) {
            let column = self.at - self.line_start;
            match byte {
                b' ' | b'\t' => self.at += 1,
                b'\n' => {
                    self.at += 1;
                    (self.line_start, node) = (self.at, None);
                }
                b'#' => self.comment(),
                b'-' | b'?' | b':' if self.is_blank(1) => {
                    self.parent = node.take().unwrap_or(column);
                    self.at += 1;
                }
                _ => {
                    node.get_or_insert(column);
                    self.node(byte)?;
                }
            }
        }
        Ok(())
    }

    fn node(&mut self, first: u8) -> Result<(), usize> {
        match first {
            b'&' | b'!' | b'*' => self.skip_until(|byte| byte.is_ascii_whitespace()),
            b'"' | b'\'' => self.quoted(first),
            b'[' | b'{' => self.flow()?,
            b'|' | b'>' => {
                self.skip_until(|byte| byte == b'\n');
                self.skip_deeper_lines();
            }
            _ => {
                self.at += 1;
                while self.peek(0) != Some(b'\n') && !self.ends_plain() {
                    self.at += 1;
                }
                self.skip_deeper_lines();
            }
        }
        Ok(())
    }

    fn ends_plain(&self) -> bool {
        match self.peek(0) {
            Some(b':') => self.is_blank(1),
            Some(b'#') => self.text.as_bytes()[self.at - 1].is_ascii_whitespace(),
            other => other.is_none(),
        }
    }

    /// Passes the lines that continue a scalar, in which quotes and brackets are only text.
    fn skip_deeper_lines(&mut self) {
        while self.peek(0) == Some(b'\n') {
            let indent = self.text.as_bytes()[self.at + 1..].iter().take_while(|&&byte| byte == b' ').count();
            if indent <= self.parent && !self.is_blank(1 + indent) {
                return;
            }
            self.at += 1;
            self.skip_until(|byte| byte == b'\n');
        }
    }

    fn comment(&mut self) {
        if self.at > 0 && !self.text.as_bytes()[self.at - 1].is_ascii_whitespace() {
            self.replace(0, " ");
        }
        self.skip_until(|byte| byte == b'\n');
    }

    /// Passes one byte inside brackets or quotes, where indentation means nothing and so can be added.
    fn advance(&mut self) {
        let ends_line = self.peek(0) == Some(b'\n');
        self.at += 1;
        if ends_line && self.out.len() < 2 * MAX_REVIEW_BYTES {
            self.line_start = self.at;
            self.replace(0, &" ".repeat(self.parent + 2));
        }
    }

    fn quoted(&mut self, quote: u8) {
        self.at += 1;
        while let Some(byte) = self.peek(0) {
            match (quote, byte, self.peek(1)) {
                (b'"', b'\\', Some(b'\'')) => self.replace(2, "'"),
                (b'"', b'\\', Some(b'"' | b'\\')) | (b'\'', b'\'', Some(b'\'')) => self.at += 2,
                _ if byte == quote => return self.at += 1,
                _ => self.advance(),
            }
        }
    }

    fn flow(&mut self) -> Result<(), usize> {
        let is_indicator = |byte: u8| b",[]{}".contains(&byte);
        let (start, mut depth, mut tokens) = (self.at, 0, 0);
        while let Some(byte) = self.peek(0) {
            tokens += usize::from(!byte.is_ascii_whitespace());
            if tokens > MAX_FLOW_TOKENS {
                return Err(start);
            }
            depth += isize::from(matches!(byte, b'[' | b'{')) - isize::from(matches!(byte, b']' | b'}'));
            match byte {
                b'#' => self.comment(),
                b'"' | b'\'' => self.quoted(byte),
                b'&' | b'!' | b'*' => self.skip_until(|byte| byte.is_ascii_whitespace() || is_indicator(byte)),
                b'-' if self.peek(1).is_some_and(is_indicator) => self.replace(1, "'-'"),
                _ if byte.is_ascii_whitespace() || is_indicator(byte) || matches!(byte, b':' | b'?') => self.advance(),
                _ => {
                    self.at += 1;
                    while !self.ends_plain() && !self.peek(0).is_some_and(is_indicator) {
                        self.advance();
                    }
                }
            }
            // The parser gives up at 256 levels, and its error is the better one.
            if depth == 0 || depth > 256 {
                break;
            }
        }
        Ok(())
    }
}
