//! The first document of a YAML text, with YAML 1.1's scalars as Kubernetes reads them.

use std::collections::BTreeMap;

use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};
use stile_values::{Kind, MAX_DEPTH};

use super::function::as_text;
use crate::scope::{Fault, Outcome};
use crate::value::Value;

/// Other aliases share their value, but a merge key copies entries.
const MAX_MERGED_ENTRIES: usize = 100_000;

pub fn parse<'a>(text: &str) -> Outcome<'a> {
    let parser = Parser::new_from_str(text.trim_start_matches('\u{feff}'));
    let mut reader = Reader { parser, anchors: BTreeMap::new(), merged: 0 };
    loop {
        match reader.next()? {
            Event::StreamStart | Event::DocumentStart(_) => {}
            Event::StreamEnd => return Ok(Value::Null),
            event => return reader.value(event, 0).map(|(value, _)| value),
        }
    }
}

/// A value and how deep it nests, which aliases can make more than the text does.
type Nested<'a> = (Value<'a>, usize);

struct Reader<'t, 'a> {
    parser: Parser<'t, StrInput<'t>>,
    anchors: BTreeMap<usize, Nested<'a>>,
    merged: usize,
}

impl<'t, 'a> Reader<'t, 'a> {
    fn next(&mut self) -> Result<Event<'t>, Fault<'a>> {
        match self.parser.next_event().ok_or("the YAML ends early")? {
            Ok((event, _)) => Ok(event),
            Err(error) => Err(Fault::Invalid(format!("the text is not YAML, at line {}", error.marker().line()))),
        }
    }

    fn value(&mut self, event: Event<'t>, depth: usize) -> Result<Nested<'a>, Fault<'a>> {
        let too_deep = || Fault::fatal(format!("the YAML nests more than {MAX_DEPTH} levels deep"));
        let (anchor, nested) = match event {
            _ if depth > MAX_DEPTH => return Err(too_deep()),
            Event::Alias(anchor) => (0, self.anchors.get(&anchor).ok_or("an alias is inside its own anchor")?.clone()),
            Event::Scalar(text, style, anchor, tag) => {
                let is_typed = tag.map_or(style == ScalarStyle::Plain, |tag| {
                    matches!(&*tag.suffix, "null" | "bool" | "int" | "float")
                });
                (anchor, (is_typed.then(|| typed(&text)).flatten().unwrap_or_else(|| text.into_owned().into()), 0))
            }
            Event::SequenceStart(anchor, _) => (anchor, self.list(depth)?),
            Event::MappingStart(anchor, _) => (anchor, self.map(depth)?),
            _ => return Err("the YAML ends early".into()),
        };
        if nested.1 > MAX_DEPTH {
            return Err(too_deep());
        }
        if anchor != 0 {
            self.anchors.insert(anchor, nested.clone());
        }
        Ok(nested)
    }

    fn list(&mut self, depth: usize) -> Result<Nested<'a>, Fault<'a>> {
        let (mut items, mut below) = (Vec::new(), 0);
        loop {
            let (item, height) = match self.next()? {
                Event::SequenceEnd => return Ok((Value::list(items), below + 1)),
                event => self.value(event, depth + 1)?,
            };
            items.push(item);
            below = below.max(height);
        }
    }

    fn map(&mut self, depth: usize) -> Result<Nested<'a>, Fault<'a>> {
        let (mut entries, mut below) = (Vec::new(), 0);
        loop {
            let key = match self.next()? {
                Event::MappingEnd => return Ok((Value::map(entries), below + 1)),
                Event::Scalar(text, ScalarStyle::Plain, ..) if text == "<<" => None,
                event => Some(as_text(&self.value(event, depth + 1)?.0).ok_or("a key must be a scalar, and not null")?),
            };
            let event = self.next()?;
            let (value, height) = self.value(event, depth + 1)?;
            below = below.max(height);
            if let Some(key) = key {
                entries.push((key, value));
                continue;
            }
            let sources = if value.kind() == Kind::List { value.items().collect() } else { vec![value] };
            for source in sources.iter().rev() {
                self.merged += source.count() + 1;
                if source.kind() != Kind::Map {
                    return Err("only maps can be merged".into());
                } else if self.merged > MAX_MERGED_ENTRIES {
                    return Err(Fault::fatal(format!("the YAML merges more than {MAX_MERGED_ENTRIES} entries")));
                }
                entries.extend(source.entries());
            }
        }
    }
}

/// None for a string.
fn typed<'a>(text: &str) -> Option<Value<'a>> {
    let is_among = |words: &str| words.split(' ').any(|word| word == text);
    if text.is_empty() || is_among("~ null Null NULL") {
        Some(Value::Null)
    } else if is_among("y Y yes Yes YES on On ON true True TRUE") {
        Some(true.into())
    } else if is_among("n N no No NO off Off OFF false False FALSE") {
        Some(false.into())
    } else {
        number(text).map(Value::Number)
    }
}

fn number(text: &str) -> Option<f64> {
    let text = Some(text).filter(|text| !text.starts_with('_'))?.replace('_', "").to_ascii_lowercase();
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(&text);
    let whole = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)].into_iter().find_map(|(prefix, radix)| {
        u64::from_str_radix(unsigned.strip_prefix(prefix).filter(|digits| !digits.starts_with('+'))?, radix).ok()
    });
    let whole = whole.map(|whole| if text.starts_with('-') { 0.0 - whole as f64 } else { whole as f64 });
    whole.or_else(|| text.parse().ok()).filter(|number| number.is_finite())
}
