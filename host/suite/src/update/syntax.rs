//! Where each value of a YAML document is in its text.

use std::ops::Range;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput};
use stile_values::MAX_DEPTH;

/// Without its anchor and its tag.
pub struct Syntax {
    pub range: Range<usize>,
    pub shape: Shape,
    pub members: Vec<Member>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// A scalar or an alias.
    Leaf,
    Block,
    /// Between brackets.
    Flow,
}

/// An entry of a map, or an item of a list.
pub struct Member {
    /// Of its key, its dash or its value.
    pub start: usize,
    pub key: Option<String>,
    pub value: Syntax,
}

pub struct Document {
    pub root: Syntax,
    /// In order, each from its `#` to the end of its line.
    pub comments: Vec<Range<usize>>,
}

/// The first document that is a map. None for rare syntax, such as a key after `?`.
pub fn parse(text: &str) -> Option<Document> {
    let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
    let parser = Parser::new_from_str(text);
    let mut reader = Reader { parser, text, line_starts, at: 0, last: (Marker::default(), 0), comments: Vec::new() };
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return None,
            (Event::DocumentStart(true), span) => reader.at = reader.offset(span.end)?,
            start @ (Event::MappingStart(..), _) => {
                let root = reader.value(start, MAX_DEPTH)?;
                reader.skip_blanks();
                return Some(Document { root, comments: reader.comments });
            }
            _ => {}
        }
    }
}

pub fn line_end(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |length| at + length)
}

/// The parser's spans take in some of the comments around a value, so this follows it through the text.
struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    line_starts: Vec<usize>,
    at: usize,
    /// The latest marker and its offset, so that a long line is counted once.
    last: (Marker, usize),
    comments: Vec<Range<usize>>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<(Event<'a>, Span)> {
        self.parser.next_event()?.ok()
    }

    fn offset(&mut self, marker: Marker) -> Option<usize> {
        let (last, last_offset) = self.last;
        let (from, columns) = if last.line() == marker.line() && last.col() <= marker.col() {
            (last_offset, marker.col() - last.col())
        } else {
            (*self.line_starts.get(marker.line().checked_sub(1)?)?, marker.col())
        };
        let offset = self.text[from..].char_indices().nth(columns).map_or(self.text.len(), |(at, _)| from + at);
        self.last = (marker, offset);
        Some(offset)
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn skip_blanks(&mut self) {
        loop {
            self.at = self.text.len() - self.rest().trim_ascii_start().len();
            if !self.rest().starts_with('#') {
                return;
            }
            self.note_comment(self.at);
            self.at = line_end(self.text, self.at);
        }
    }

    fn note_comment(&mut self, start: usize) {
        if self.comments.last().is_none_or(|last| last.start < start) {
            self.comments.push(start..line_end(self.text, start));
        }
    }

    fn take(&mut self, indicator: char) -> Option<()> {
        self.skip_blanks();
        self.rest().starts_with(indicator).then(|| self.at += 1)
    }

    fn skip_properties(&mut self) {
        self.skip_blanks();
        while self.rest().starts_with(['&', '!']) {
            self.at += self.rest().find([' ', '\t', '\n']).unwrap_or(self.rest().len());
            self.skip_blanks();
        }
    }

    fn value(&mut self, (event, span): (Event<'a>, Span), levels: usize) -> Option<Syntax> {
        let leaf = |range| Syntax { range, shape: Shape::Leaf, members: Vec::new() };
        let before = self.at;
        self.skip_properties();
        let start = self.at;
        self.at = match event {
            // A value that is left out.
            Event::Scalar(text, ScalarStyle::Plain, ..)
                if text.is_empty() || (text == "~" && !self.rest().starts_with('~')) =>
            {
                self.at = before;
                return Some(leaf(before..before));
            }
            Event::Scalar(_, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted, ..) => {
                start + quoted_length(self.rest())?
            }
            Event::Scalar(_, ScalarStyle::Plain, ..) | Event::Alias(_) => self.trimmed_end(span)?,
            Event::Scalar(..) => {
                if let Some(comment) = self.text[start..line_end(self.text, start)].find('#') {
                    self.note_comment(start + comment);
                }
                self.trimmed_end(span)?
            }
            Event::MappingStart(..) => return self.collection(true, levels.checked_sub(1)?),
            Event::SequenceStart(..) => return self.collection(false, levels.checked_sub(1)?),
            _ => return None,
        };
        Some(leaf(start..self.at))
    }

    fn trimmed_end(&mut self, span: Span) -> Option<usize> {
        let end = self.offset(span.end)?;
        Some(self.at + self.text.get(self.at..end)?.trim_ascii_end().len())
    }

    fn collection(&mut self, is_map: bool, levels: usize) -> Option<Syntax> {
        let (start, mut members) = (self.at, Vec::<Member>::new());
        let (open, close) = if is_map { ('{', '}') } else { ('[', ']') };
        let shape = if self.take(open).is_some() { Shape::Flow } else { Shape::Block };
        loop {
            let mut next = self.next()?;
            if matches!(next.0, Event::MappingEnd | Event::SequenceEnd) {
                break;
            }
            self.skip_blanks();
            let (start, mut key) = (self.at, None);
            if is_map {
                let Event::Scalar(name, ..) = &next.0 else { return None };
                key = Some(name.to_string());
                self.value(next, 0)?;
                self.take(':')?;
                next = self.next()?;
            } else if shape == Shape::Block {
                self.take('-')?;
            }
            members.push(Member { start, key, value: self.value(next, levels)? });
            if shape == Shape::Flow {
                self.take(',');
            }
        }
        if shape == Shape::Flow {
            self.take(close)?;
        }
        let end = if shape == Shape::Flow { self.at } else { members.last()?.value.range.end };
        Some(Syntax { range: start..end, shape, members })
    }
}

/// With both quotes.
fn quoted_length(text: &str) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 1);
    let quote = *bytes.first().filter(|first| matches!(first, b'"' | b'\''))?;
    loop {
        at += match (*bytes.get(at)?, bytes.get(at + 1)) {
            (b'\\', _) if quote == b'"' => 2,
            (b'\'', Some(b'\'')) => 2,
            (byte, _) if byte == quote => return Some(at + 1),
            _ => 1,
        };
    }
}
