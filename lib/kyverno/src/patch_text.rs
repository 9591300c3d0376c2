//! `patchesJson6902`: YAML text with variables in it.
//!
//! Kyverno pastes the values in and then reads the YAML. Here it is read first, so a value cannot add an operation.

use std::rc::Rc;

use serde::Deserialize;
use stile_jmespath::parse_yaml;
use stile_values::{Kind, Node};

use crate::template::{Part, Query, Template, Text, unescape_references};

/// Around the number of a variable. YAML takes it for a letter, and it is in a range for private use.
const MARK: char = '\u{e000}';

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct PatchText(pub Template);

struct Variables {
    yaml: String,
    queries: Vec<Rc<Query>>,
}

impl TryFrom<String> for PatchText {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        if written.contains(MARK) {
            return Err("patchesJson6902 has the character U+E000; write it as an escape".into());
        }
        let (yaml, queries) = Text::try_from(unescape_references(&written))?.take_variables(placeholder);
        let operations = parse_yaml(&yaml).map_err(|problem| format!("patchesJson6902: {problem}"))?;
        let template = Variables { yaml, queries }.put_in(operations.root());
        match (&template, operations.root().kind()) {
            (Template::Plain(_), _) | (_, Kind::List) => Ok(Self(template)),
            _ => Err("patchesJson6902 is a list of operations".into()),
        }
    }
}

fn placeholder(number: usize) -> String {
    format!("{MARK}{number}{MARK}")
}

impl Variables {
    fn put_in(&self, node: Node<'_>) -> Template {
        match (node.kind(), node.as_str()) {
            (Kind::List, _) => Template::List(node.items().map(|item| self.put_in(item)).collect()).folded(),
            (Kind::Map, _) => {
                Template::Map(node.entries().map(|(key, value)| (self.text(key), self.put_in(value))).collect())
                    .folded()
            }
            (_, Some(text)) if text.contains(MARK) && self.is_plain(text) => {
                let mut text = self.text(text);
                text.0.retain(|part| !matches!(part, Part::Literal(text) if text.is_empty()));
                Template::Plain(text)
            }
            (_, Some(text)) if text.contains(MARK) => Template::Text(self.text(text)),
            _ => Template::Constant(node.to_doc()),
        }
    }

    /// It starts with a literal, if only an empty one, and so comes to a string.
    fn text(&self, text: &str) -> Text {
        let part = |(at, piece): (usize, &str)| {
            let query = piece.parse().ok().filter(|_| at % 2 == 1).and_then(|number: usize| self.queries.get(number));
            query.map_or_else(|| Part::Literal(piece.to_owned()), |query| Part::Variable(Rc::clone(query)))
        };
        Text(text.split(MARK).enumerate().map(part).collect())
    }

    /// Whether the scalar is written with neither quotes nor `|` or `>`.
    fn is_plain(&self, scalar: &str) -> bool {
        let before = self.yaml.split_once(scalar).map(|(before, _)| before.trim_end());
        let is_block = |before: &str| before.trim_end_matches(['-', '+']).ends_with(['|', '>']);
        before.is_some_and(|before| !before.ends_with(['"', '\'']) && !is_block(before))
    }
}
