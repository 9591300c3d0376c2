//! Leading each field of a rendered object back to the file and line that wrote it.

use std::fmt;
use std::sync::Arc;

use stile_values::Node;

use super::Manifest;
use super::located::offset;
use super::outline::{Outline, text_of};

/// In a longer list, to look for each item would take quadratic time.
const MAX_SEARCHED_ITEMS: usize = 256;

/// Where a user edits something. Displays as `file:line`, or as `file` if the line is not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place<'a> {
    pub file: &'a str,
    /// 0 if it is not known.
    pub line: usize,
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == 0 { f.write_str(self.file) } else { write!(f, "{}:{}", self.file, self.line) }
    }
}

/// Something that sets a key wherever it occurs, as a kustomization's `images` does.
#[derive(Debug)]
pub struct Setter {
    pub key: String,
    /// A value that it has set contains all of these.
    pub parts: Vec<String>,
    pub place: Outline,
}

#[derive(Debug)]
pub(crate) struct Trace {
    rendered_from: Option<Arc<str>>,
    /// The offsets in the object's flat form at which the file or the line changes, in rising order.
    marks: Vec<(usize, Arc<str>, usize)>,
}

impl Manifest {
    /// Where to edit the field at `pointer`, or its nearest ancestor that exists. For a rendered object that is in a
    /// template, a base or a patch.
    pub fn place_of(&self, pointer: &str) -> Place<'_> {
        let root = self.doc.root();
        let traced = self.trace.as_ref().and_then(|trace| {
            let at = offset(root, self.lines.nearest(root, pointer));
            trace.marks[..trace.marks.partition_point(|mark| mark.0 <= at)].last()
        });
        match (traced, self.origin.as_deref().filter(|_| self.source == "-")) {
            (Some((_, file, line)), _) => Place { file, line: *line },
            (None, Some(template)) => Place { file: template, line: 0 },
            (None, None) if pointer.is_empty() => Place { file: &self.source, line: self.line },
            (None, None) => Place { file: &self.source, line: self.line_of(pointer) },
        }
    }

    /// The folder of the chart or kustomization, if Stile rendered the object.
    pub fn rendered_from(&self) -> Option<&str> {
        self.trace.as_ref()?.rendered_from.as_deref()
    }

    /// Records that `base` made the object, and that `patches` and `setters` may then have changed it, in that order.
    pub fn trace_to(&mut self, rendered_from: Option<&str>, base: &Outline, patches: &[&Outline], setters: &[&Setter]) {
        let mut tracer = Tracer { root: self.doc.root(), setters, marks: Vec::new() };
        tracer.walk(self.doc.root(), "", &[&[base][..], patches].concat(), base);
        let marks = tracer.marks;
        self.trace = Some(Arc::new(Trace { rendered_from: rendered_from.map(Arc::from), marks }));
        if rendered_from.is_some() {
            (self.source, self.line, self.origin) = (base.file.to_string(), base.line, None);
        }
    }
}

struct Tracer<'a> {
    root: Node<'a>,
    setters: &'a [&'a Setter],
    marks: Vec<(usize, Arc<str>, usize)>,
}

impl<'a> Tracer<'a> {
    fn walk(&mut self, node: Node<'_>, key: &str, writers: &[&'a Outline], parent: &'a Outline) {
        let last_writer = text_of(node).and_then(|text| {
            let written = writers.iter().copied().max_by_key(|writer| writer.fit(&[], text));
            written.filter(|writer| writer.fit(&[], text).is_some()).or_else(|| self.setter(key, text))
        });
        let place = last_writer.or(writers.first().copied()).unwrap_or(parent);
        if self.marks.last().is_none_or(|(_, file, line)| (file, *line) != (&place.file, place.line)) {
            self.marks.push((offset(self.root, node), Arc::clone(&place.file), place.line));
        }
        for (key, value) in node.entries() {
            let writers: Vec<&Outline> = writers.iter().copied().flat_map(|writer| writer.field(key)).collect();
            self.walk(value, key, &writers, place);
        }
        let count = node.items().count();
        for (index, item) in node.items().enumerate() {
            let writers: Vec<&Outline> =
                writers.iter().copied().filter_map(|list| item_of(list, item, index, count)).collect();
            self.walk(item, "", &writers, place);
        }
    }

    fn setter(&self, key: &str, text: &str) -> Option<&'a Outline> {
        let mut setters = self.setters.iter().copied();
        let found = setters.rfind(|setter| setter.key == key && setter.parts.iter().all(|part| text.contains(part)))?;
        Some(&found.place)
    }
}

/// What in `list` wrote `item`, which is at `index` among `count`. Patches and loops move items, so a name counts first.
fn item_of<'a>(list: &'a Outline, item: Node<'_>, index: usize, count: usize) -> Option<&'a Outline> {
    // A JSON Patch has an index or `-` in its path.
    if let Some(written) = list.field(&index.to_string()).first() {
        return Some(written);
    }
    let items = if list.items.is_empty() { list.field("-") } else { list.items.as_slice() };
    let in_place = items.get(index).filter(|_| items.len() == count);
    if items.len() > MAX_SEARCHED_ITEMS {
        return in_place;
    }
    let (keys, text): (&[&str], _) = match item.str_at("/name") {
        Some(name) => (&["name"], Some(name)),
        None => (&[], text_of(item)),
    };
    let Some(text) = text else { return in_place.or(items.first().filter(|_| items.len() == 1)) };
    // Of equally good ones, this gives the last.
    let best = items.iter().rev().chain(in_place).max_by_key(|written| written.fit(keys, text));
    best.filter(|written| written.fit(keys, text).is_some())
        .or(in_place.filter(|written| written.field("name").is_empty()))
}
