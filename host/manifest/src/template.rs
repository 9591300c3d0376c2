//! The outline of a Helm template. A template is not YAML, so this goes by indentation alone.

use std::sync::Arc;

use stile_values::MAX_DEPTH;

use super::outline::{ACTION, Outline};

/// A value whose children may follow.
struct Open {
    column: usize,
    /// None for an item of a list.
    key: Option<String>,
    outline: Outline,
}

impl Outline {
    /// One for each document of the template.
    pub fn of_template(file: &Arc<str>, text: &str) -> Vec<Self> {
        let (mut documents, mut open) = (Vec::new(), Vec::new());
        let text = without_actions(text);
        for (number, line) in (1..).zip(text.lines()) {
            if line.starts_with("---") {
                documents.extend(finish(&mut open));
            } else {
                add_line(&mut open, file, number, line);
            }
        }
        documents.extend(finish(&mut open));
        documents
    }
}

/// Each `{{ … }}` becomes one [`ACTION`], and its line ends stay.
fn without_actions(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, rest)) = text.split_once("{{") {
        let is_comment = rest.trim_start_matches(['-', ' ']).starts_with("/*");
        let start = if is_comment { rest.find("*/").unwrap_or(rest.len()) } else { 0 };
        let end = rest[start..].find("}}").map_or(rest.len(), |end| start + end + 2);
        plain.push_str(before);
        plain.push(ACTION);
        plain.extend(rest[..end].matches('\n'));
        text = &rest[end..];
    }
    plain + text
}

fn add_line(open: &mut Vec<Open>, file: &Arc<str>, number: usize, line: &str) {
    let mut rest = line.trim_start_matches([' ', ACTION]);
    let mut begin = |rest: &str, key: Option<&str>, value: &str| {
        let column = line[..line.len() - rest.len()].bytes().filter(|&byte| char::from(byte) != ACTION).count() + 1;
        let at = || Outline::at(Arc::clone(file), number);
        if open.is_empty() {
            open.push(Open { column: 0, key: None, outline: at() });
        }
        // A list may be indented no further than its key.
        let has_ended =
            |last: &Open| last.column > column || (last.column == column && (key.is_some() || last.key.is_none()));
        while open.len() > MAX_DEPTH || open.last().is_some_and(has_ended) {
            close(open);
        }
        let value = value.split(" #").next().unwrap_or_default().trim().trim_matches(['"', '\'']);
        let text = Some(value.to_owned()).filter(|text| !text.is_empty());
        open.push(Open { column, key: key.map(str::to_owned), outline: Outline { text, ..at() } });
    };
    if let Some(item) = rest.strip_prefix("- ").or((rest.trim_end() == "-").then_some("")) {
        begin(rest, None, if entry(item).is_some() { "" } else { item });
        rest = item.trim_start();
    }
    if let Some((key, value)) = entry(rest) {
        begin(rest, Some(key), value);
    }
}

fn entry(text: &str) -> Option<(&str, &str)> {
    let (key, value) = text.split_once(": ").or_else(|| Some((text.trim_end().strip_suffix(':')?, "")))?;
    (!key.starts_with(['#', '{', '['])).then(|| (key.trim().trim_matches(['"', '\'']), value))
}

fn close(open: &mut Vec<Open>) {
    let (Some(Open { key, outline, .. }), Some(parent)) = (open.pop(), open.last_mut()) else { return };
    match key {
        Some(key) => parent.outline.fields.entry(key).or_default().push(outline),
        None => parent.outline.items.push(outline),
    }
}

fn finish(open: &mut Vec<Open>) -> Option<Outline> {
    while open.len() > 1 {
        close(open);
    }
    open.pop().map(|document| document.outline)
}
