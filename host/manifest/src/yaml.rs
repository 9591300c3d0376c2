//! YAML events to the flat form, with aliases and merge keys expanded.

use std::collections::HashMap;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};
use stile_values::{Builder, Doc, Kind, MAX_DEPTH, MAX_REVIEW_BYTES, Node};

use super::encoding::line_breaks;
use super::scalar::Scalar;
use super::{Cause, Fault, Lines, Located, WRAPPER_LEVELS, lenient};

/// The bytes that aliases have added. One file shares it, or a short one could fill memory a document at a time.
#[derive(Clone, Copy, Default)]
pub struct AliasBudget(usize);

impl AliasBudget {
    fn spend(&mut self, value: Node<'_>, line: usize) -> Result<(), Fault> {
        self.0 += value.flat().len();
        if self.0 > MAX_REVIEW_BYTES { Err(Cause::AliasesTooLarge.at(line)) } else { Ok(()) }
    }
}

/// Calls `visit` with each document of `text`, which starts at `line`.
pub fn each(
    text: &str,
    line: usize,
    aliases: &mut AliasBudget,
    mut visit: impl FnMut(&Located) -> Result<(), Fault>,
) -> Result<(), Fault> {
    // The last line break may be one that the file did not have.
    if text.len() > MAX_REVIEW_BYTES + 1 {
        return Err(Cause::DocumentTooLarge.at(line));
    }
    let line_at = |offset: usize| line + line_breaks(&text.as_bytes()[..offset]);
    if let Some((offset, character)) = text.char_indices().find(|&(_, character)| is_forbidden(character)) {
        return Err(Cause::ForbiddenCharacter(character.into()).at(line_at(offset)));
    }
    let respelled = lenient::respell(text).map_err(|offset| Cause::FlowTooLong.at(line_at(offset)))?;

    let mut reader = Reader::new(text, line, *aliases);
    let mut visited = 0;
    let mut result = reader.documents(|document| {
        visited += 1;
        visit(document)
    });
    if let (Err(Fault { cause: Cause::Yaml(_), .. }), Some(respelled), 0) = (&result, &respelled, visited) {
        reader = Reader::new(respelled, line, *aliases);
        result = reader.documents(visit);
    }
    *aliases = reader.aliases;
    if let Err(Fault { cause: Cause::Yaml(problem), line: Some(failed) }) = &mut result
        && let Some((suspect, _)) = (line..=*failed).zip(text.lines()).find(|(_, text)| has_pasted_space(text))
    {
        *problem += &format!("; line {suspect} has a no-break space (U+00A0) where YAML needs a plain one");
    }
    result
}

/// YAML copied from a web page looks right, and the parser only stumbles some lines later.
fn has_pasted_space(line: &str) -> bool {
    line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}')
}

/// kubectl refuses control characters. It ends a line at U+0085, U+2028 and U+2029 where YAML 1.2 does not, so one
/// in a comment would hide a field from this reader.
pub fn is_forbidden(character: char) -> bool {
    (character.is_control() && !matches!(character, '\t' | '\n'))
        || matches!(character, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    first_line: usize,
    last_line: usize,
    anchors: HashMap<usize, Doc>,
    aliases: AliasBudget,
    lines: Lines,
    /// The offset in the document of the builder that is being written; none if it is no part of the document.
    base: Option<usize>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, first_line: usize, aliases: AliasBudget) -> Self {
        Self {
            parser: Parser::new_from_str(text),
            first_line,
            last_line: first_line + line_breaks(text.trim_ascii_end().as_bytes()),
            anchors: HashMap::new(),
            aliases,
            lines: Lines::default(),
            base: Some(0),
        }
    }

    fn documents(&mut self, mut visit: impl FnMut(&Located) -> Result<(), Fault>) -> Result<(), Fault> {
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(()),
                (Event::DocumentStart(_), _) => {}
                _ => continue,
            }
            let (event, line) = self.next()?;
            let mut out = Builder::default();
            self.value(event, line, &mut out, MAX_DEPTH + WRAPPER_LEVELS)?;
            // Stray text after the document is an error of this one.
            self.next()?;
            visit(&Located { doc: out.finish(), lines: std::mem::take(&mut self.lines) })?;
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, usize), Fault> {
        let line = |relative: usize| self.last_line.min(self.first_line + relative.saturating_sub(1));
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, line(span.start.line()))),
            Some(Err(error)) if error.info().starts_with("recursion limit") => {
                Err(Cause::TooDeep.at(line(error.marker().line())))
            }
            Some(Err(error)) => {
                // This is the one message of the parser's that quotes the text.
                let quotes_text = error.info().starts_with("unexpected character");
                let problem = if quotes_text {
                    "only a quoted value can start with a percent sign, an at sign or a backtick"
                } else {
                    error.info()
                };
                Err(Cause::Yaml(problem.to_owned()).at(line(error.marker().line())))
            }
            None => Err(Cause::Yaml("the text ends early".to_owned()).at(self.last_line)),
        }
    }

    /// Writes the value that starts with `event`, which may nest `levels` deep.
    fn value(&mut self, event: Event<'a>, line: usize, out: &mut Builder, levels: usize) -> Result<(), Fault> {
        self.mark(out, line);
        let anchor = match event {
            Event::Scalar(_, _, anchor, _) | Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => anchor,
            _ => 0,
        };
        if anchor == 0 {
            return self.content(event, line, out, levels);
        }
        let is_second_copy = self.base != Some(0);
        let value = self
            .apart(self.base.map(|base| base + out.size()), |reader, out| reader.content(event, line, out, levels))?;
        if is_second_copy {
            self.aliases.spend(value.root(), line)?;
        }
        out.node(value.root());
        self.anchors.insert(anchor, value);
        Ok(())
    }

    fn mark(&mut self, out: &Builder, line: usize) {
        if let Some(base) = self.base {
            self.lines.mark(base + out.size(), line);
        }
    }

    /// Writes into a document of its own.
    fn apart(
        &mut self,
        base: Option<usize>,
        write: impl FnOnce(&mut Self, &mut Builder) -> Result<(), Fault>,
    ) -> Result<Doc, Fault> {
        let mut out = Builder::default();
        let outer = std::mem::replace(&mut self.base, base);
        write(self, &mut out)?;
        self.base = outer;
        Ok(out.finish())
    }

    fn content(&mut self, event: Event<'a>, line: usize, out: &mut Builder, levels: usize) -> Result<(), Fault> {
        match event {
            Event::Scalar(text, style, _, tag) => Scalar::resolve(&text, style, tag.as_deref())
                .and_then(|scalar| scalar.write(out))
                .map_err(|cause| cause.at(line)),
            Event::Alias(anchor) => {
                let value = self.anchors.get(&anchor).ok_or(Cause::AliasCycle.at(line))?.root();
                self.aliases.spend(value, line)?;
                if value.depth() > levels {
                    return Err(Cause::TooDeep.at(line));
                }
                out.node(value);
                Ok(())
            }
            _ if levels == 0 => Err(Cause::TooDeep.at(line)),
            Event::SequenceStart(..) => out.list(|out| self.items(out, levels - 1)),
            _ => out.map(|out| self.entries(out, levels - 1)),
        }
    }

    fn items(&mut self, out: &mut Builder, levels: usize) -> Result<(), Fault> {
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(()),
                (event, line) => self.value(event, line, out, levels)?,
            }
        }
    }

    fn entries(&mut self, out: &mut Builder, levels: usize) -> Result<(), Fault> {
        loop {
            let (event, line) = self.next()?;
            match event {
                Event::MappingEnd => return Ok(()),
                Event::Scalar(text, style, _, tag)
                    if text == "<<"
                        && tag.as_ref().map_or(style == ScalarStyle::Plain, |tag| tag.suffix == "merge") =>
                {
                    self.merge(line, out, levels)?;
                }
                key => {
                    self.key(key, line, out)?;
                    let (event, _) = self.next()?;
                    self.value(event, line, out, levels)?;
                }
            }
        }
    }

    fn key(&mut self, event: Event<'a>, line: usize, out: &mut Builder) -> Result<(), Fault> {
        let key = match &event {
            Event::Scalar(text, style, 0, tag) => {
                Scalar::resolve(text, *style, tag.as_deref()).and_then(Scalar::into_key)
            }
            Event::Scalar(..) | Event::Alias(_) => {
                let key = self.apart(None, |reader, out| reader.value(event, line, out, MAX_DEPTH))?;
                match key.root().kind() {
                    Kind::String => Ok(key.root().as_str().unwrap_or_default().to_owned().into()),
                    Kind::Bool | Kind::Number => Ok(key.to_string().into()),
                    _ => Err(Cause::BadKey),
                }
            }
            _ => Err(Cause::BadKey),
        };
        out.key(&key.map_err(|cause| cause.at(line))?);
        Ok(())
    }

    /// Writes the merged entries where the `<<` stands. The last of a repeated key wins, so, as in kubectl, they
    /// override the keys above them and yield to those below.
    fn merge(&mut self, line: usize, out: &mut Builder, levels: usize) -> Result<(), Fault> {
        let (event, _) = self.next()?;
        let is_list = matches!(event, Event::SequenceStart(..));
        // An alias adds no level, since its entries join this map. A map written in place must, to end the recursion.
        let levels = levels + usize::from(matches!(event, Event::Alias(_)));
        let merged = self.apart(None, |reader, out| reader.value(event, line, out, levels))?;
        let maps: Vec<Node<'_>> = if is_list { merged.root().items().collect() } else { vec![merged.root()] };
        self.mark(out, line);
        for map in maps.into_iter().rev() {
            if map.kind() != Kind::Map {
                return Err(Cause::BadMerge.at(line));
            }
            map.entries().for_each(|(key, value)| out.key(key).node(value));
        }
        Ok(())
    }
}
