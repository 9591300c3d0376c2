//! JSON documents, one after another. `stile_values` parses them; this finds their ends and their lines.

use stile_values::{Doc, Kind, MAX_REVIEW_BYTES, Node};

use super::located::offset;
use super::{Cause, Fault, Lines, Located, WRAPPER_LEVELS};

pub fn each(text: &str, line: usize, mut visit: impl FnMut(&Located) -> Result<(), Fault>) -> Result<(), Fault> {
    let mut tokens = Tokens { text: text.as_bytes(), at: 0, line };
    while tokens.skip_to_document() {
        let mut start = tokens.clone();
        tokens.skip_value();
        let json = &tokens.text[start.at..tokens.at];
        if json.len() > MAX_REVIEW_BYTES {
            return Err(Cause::DocumentTooLarge.at(start.line));
        }
        let doc = Doc::parse_wrapped(json.trim_ascii_end(), WRAPPER_LEVELS).map_err(|error| {
            let cause = if error.problem.starts_with("nesting") { Cause::TooDeep } else { Cause::Json(error.problem) };
            cause.at(start.line + error.line - 1)
        })?;
        let mut lines = Lines::default();
        start.locate(doc.root(), doc.root(), None, &mut lines);
        visit(&Located { doc, lines })?;
    }
    Ok(())
}

#[derive(Clone)]
struct Tokens<'a> {
    text: &'a [u8],
    at: usize,
    line: usize,
}

impl Tokens<'_> {
    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    fn skip_while(&mut self, skip: impl Fn(u8) -> bool) {
        while let Some(byte) = self.peek().filter(|&byte| skip(byte)) {
            self.line += usize::from(byte == b'\n');
            self.at += 1;
        }
    }

    /// Passes what may stand around JSON in a YAML stream. False at the end of the text.
    fn skip_to_document(&mut self) -> bool {
        loop {
            self.skip_while(|byte| byte.is_ascii_whitespace());
            match self.text[self.at..] {
                [b'#', ..] => self.skip_while(|byte| byte != b'\n'),
                [0xef, 0xbb, 0xbf, ..] | [b'.', b'.', b'.', b'\n', ..] => self.at += 3,
                _ => return self.at < self.text.len(),
            }
        }
    }

    /// Passes one bracket or scalar, and gives its first byte.
    fn next(&mut self) -> Option<u8> {
        self.skip_while(|byte| byte.is_ascii_whitespace() || byte == b',' || byte == b':');
        let first = self.peek()?;
        self.at += 1;
        match first {
            b'{' | b'}' | b'[' | b']' => {}
            b'"' => self.skip_string(),
            _ => self.skip_while(|byte| !byte.is_ascii_whitespace() && !b"{}[],:\"".contains(&byte)),
        }
        Some(first)
    }

    fn skip_string(&mut self) {
        while let Some(byte) = self.peek() {
            self.at = self.text.len().min(self.at + if byte == b'\\' { 2 } else { 1 });
            if byte == b'"' {
                return;
            }
        }
    }

    fn skip_value(&mut self) {
        let mut depth = 0_isize;
        while let Some(token) = self.next() {
            depth += isize::from(matches!(token, b'{' | b'[')) - isize::from(matches!(token, b'}' | b']'));
            if depth <= 0 {
                return;
            }
        }
    }

    /// Walks the text in step with `node`, which was parsed from it.
    fn locate(&mut self, root: Node<'_>, node: Node<'_>, key_line: Option<usize>, lines: &mut Lines) {
        self.next();
        lines.mark(offset(root, node), key_line.unwrap_or(self.line));
        node.items().for_each(|item| self.locate(root, item, None, lines));
        for (_, value) in node.entries() {
            self.next();
            self.locate(root, value, Some(self.line), lines);
        }
        if matches!(node.kind(), Kind::List | Kind::Map) {
            self.next();
        }
    }
}
