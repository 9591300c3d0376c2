//! Changing values in the text of a YAML document, and leaving the rest of it as it is.

use std::collections::HashMap;
use std::ops::Range;

use stile_manifest::to_yaml;
use stile_values::{Doc, Kind, Node, pointer};

use super::syntax::{self, Member, Shape, Syntax, line_end};

/// `text` holds `document`. Each change is a pointer and the map to put there. None if one is not written in place.
pub fn rewrite(text: &str, is_json: bool, document: Node<'_>, changes: &[(&str, Node<'_>)]) -> Option<String> {
    let syntax::Document { root, comments } = syntax::parse(text)?;
    let is_json = is_json
        || (root.shape == Shape::Flow && text[root.members.first().map_or(0, |first| first.start)..].starts_with('"'));
    let mut editor = Editor { text, comments, is_json, edits: Vec::new() };
    for &(path, new) in changes {
        let (mut place, mut value) = (None, &root);
        for segment in pointer::segments(path)? {
            let by_key = value.members.iter().rfind(|member| member.key.as_deref() == Some(&*segment));
            let member = by_key.or_else(|| value.members.get(pointer::index(&segment)?))?;
            (place, value) = (Some((value.shape, member)), &member.value);
        }
        match place {
            Some((shape, member)) => editor.update(shape, member, document.at(path)?, new),
            None => editor.update_root(&root, document, new),
        }
    }
    editor.finish()
}

/// A key, if it is in a map, and a value.
type Part<'a> = (Option<&'a str>, Node<'a>);

struct Editor<'a> {
    text: &'a str,
    comments: Vec<Range<usize>>,
    is_json: bool,
    edits: Vec<(Range<usize>, String)>,
}

impl Editor<'_> {
    fn finish(mut self) -> Option<String> {
        // It is stable, so of two insertions at one place the inner one stays first.
        self.edits.sort_by_key(|(range, _)| (range.start, range.end));
        let (mut out, mut copied) = (String::new(), 0);
        for (range, new) in &self.edits {
            out.extend([self.text.get(copied..range.start)?, new]);
            copied = range.end;
        }
        Some(out + &self.text[copied..])
    }

    fn update_root(&mut self, root: &Syntax, old: Node<'_>, new: Node<'_>) {
        if !self.update_members(root, old, new) {
            let written = if self.is_json { new.to_string() } else { to_yaml(new).trim_end().to_owned() };
            self.replace(root.range.start..line_end(self.text, root.range.end), &written);
        }
    }

    /// `shape` is that of the collection around `member`.
    fn update(&mut self, shape: Shape, member: &Member, old: Node<'_>, new: Node<'_>) {
        if old == new || self.update_members(&member.value, old, new) {
            return;
        }
        let (range, part) = (member.value.range.clone(), (member.key.as_deref(), new));
        let is_one_line = !self.text[member.start..range.end].contains('\n');
        let is_leaf =
            !matches!(new.kind(), Kind::Map | Kind::List) && new.as_str().is_none_or(|text| !text.contains('\n'));
        if is_one_line && !range.is_empty() && (is_leaf || shape == Shape::Flow) {
            self.edits.push((range, self.inline(new)));
        } else {
            let end = if shape == Shape::Block { line_end(self.text, range.end) } else { range.end };
            self.replace(member.start..end, &self.written(shape, part, member));
        }
    }

    /// False if no member can stay, or if some are not written in place.
    fn update_members(&mut self, syntax: &Syntax, old: Node<'_>, new: Node<'_>) -> bool {
        let (members, old_parts, new_parts) = (&syntax.members, parts(old), parts(new));
        let keys = members.iter().map(|member| member.key.as_deref());
        if old.kind() != new.kind() || !keys.eq(old_parts.iter().map(|(key, _)| *key)) {
            return false;
        }
        let kept = if old.kind() == Kind::Map {
            pair_keys(&old_parts, &new_parts)
        } else {
            pair_items(&old_parts, &new_parts)
        };
        let Some(&(first, _)) = kept.first() else { return false };
        if first > 0 {
            self.replace(members[0].start..members[first].start, "");
        }
        let mut is_added = vec![true; new_parts.len()];
        kept.iter().for_each(|&(_, place)| is_added[place] = false);
        let added_from = |start: usize| (start..new_parts.len()).take_while(|&at| is_added[at]).map(|at| new_parts[at]);
        for part in added_from(0) {
            let member = &members[first];
            let separator = self.separator(syntax.shape, member);
            self.edits.push((member.start..member.start, self.written(syntax.shape, part, member) + &separator));
        }
        for (number, &(at, place)) in kept.iter().enumerate() {
            let member = &members[at];
            self.update(syntax.shape, member, old_parts[at].1, new_parts[place].1);
            for part in added_from(place + 1) {
                let separator = self.separator(syntax.shape, member);
                let end = self.end_of(syntax.shape, member);
                self.edits.push((end..end, separator + &self.written(syntax.shape, part, member)));
            }
            let next = kept.get(number + 1).map_or(members.len(), |&(next, _)| next);
            if next > at + 1 {
                self.remove_after(syntax.shape, member, &members[next - 1]);
            }
        }
        true
    }

    /// The comments in `range` go above what takes its place.
    fn replace(&mut self, range: Range<usize>, new: &str) {
        let comments = self.comments_in(&range).map(|comment| comment.to_owned() + &self.new_line(range.start));
        let mut text = comments.collect::<String>();
        if !text.is_empty() && self.text[..range.start].ends_with(['{', '[', ',']) {
            text.insert(0, ' ');
        }
        self.edits.push((range, text + new));
    }

    /// Removes the members after `kept` as far as `last`, but not their comments.
    fn remove_after(&mut self, shape: Shape, kept: &Member, last: &Member) {
        let range = self.end_of(shape, kept)..self.end_of(shape, last);
        let on_its_line = |comment: &str| match shape {
            Shape::Block => self.new_line(kept.start) + comment,
            _ => format!(" {comment}{}", self.new_line(kept.start)),
        };
        let comments = self.comments_in(&range).map(on_its_line).collect::<String>();
        self.edits.push((range, comments));
    }

    /// Between `member` and a new one. In indented JSON, each has a line of its own.
    fn separator(&self, shape: Shape, member: &Member) -> String {
        match shape {
            Shape::Block => self.new_line(member.start),
            _ if self.text[..member.start].trim_end_matches(' ').ends_with('\n') => {
                format!(",{}", self.new_line(member.start))
            }
            _ => ", ".into(),
        }
    }

    fn end_of(&self, shape: Shape, member: &Member) -> usize {
        let end = member.value.range.end;
        if shape == Shape::Block { line_end(self.text, end) } else { end }
    }

    fn comments_in(&self, range: &Range<usize>) -> impl Iterator<Item = &str> {
        let [from, to] = [range.start, range.end].map(|at| self.comments.partition_point(|found| found.start < at));
        self.comments[from..to].iter().map(|comment| &self.text[comment.clone()])
    }

    /// A line break, and spaces up to the column of `at`.
    fn new_line(&self, at: usize) -> String {
        format!("\n{}", " ".repeat(self.text[..at].chars().rev().take_while(|&found| found != '\n').count()))
    }

    /// As a member in the column of `beside`.
    fn written(&self, shape: Shape, (key, value): Part<'_>, beside: &Member) -> String {
        if shape == Shape::Flow {
            return self.inline_part((key, value));
        }
        let alone = Doc::build(|out| match key {
            Some(key) => out.map(|out| out.key(key).node(value)),
            None => out.list(|out| out.node(value)),
        });
        let (yaml, new_line) = (to_yaml(alone.root()), self.new_line(beside.start));
        let start = |(number, line): (usize, &str)| match number {
            0 => line.to_owned(),
            _ if line.is_empty() => "\n".to_owned(),
            _ => format!("{new_line}{line}"),
        };
        yaml.lines().enumerate().map(start).collect()
    }

    fn inline(&self, value: Node<'_>) -> String {
        let members = || parts(value).into_iter().map(|part| self.inline_part(part)).collect::<Vec<_>>().join(", ");
        match value.kind() {
            Kind::Map => format!("{{{}}}", members()),
            Kind::List => format!("[{}]", members()),
            _ if self.is_json => value.to_string(),
            _ => to_yaml(value).trim_end().to_owned(),
        }
    }

    fn inline_part(&self, (key, value): Part<'_>) -> String {
        let key = key.map(|key| self.inline(Doc::build(|out| out.string(key)).root()) + ": ");
        key.unwrap_or_default() + &self.inline(value)
    }
}

fn parts(node: Node<'_>) -> Vec<Part<'_>> {
    node.entries().map(|(key, value)| (Some(key), value)).chain(node.items().map(|item| (None, item))).collect()
}

/// The places in `old` and in `new` of each entry that stays.
fn pair_keys(old: &[Part<'_>], new: &[Part<'_>]) -> Vec<(usize, usize)> {
    let places: HashMap<_, _> = new.iter().enumerate().map(|(at, (key, _))| (*key, at)).collect();
    old.iter().enumerate().filter_map(|(at, (key, _))| Some((at, *places.get(key)?))).collect()
}

/// Items are known by their names where they have them, so that a comment stays with its container.
fn pair_items(old: &[Part<'_>], new: &[Part<'_>]) -> Vec<(usize, usize)> {
    let identity = |(_, item): &Part<'_>| item.get("name").unwrap_or(*item).to_string();
    let (old, new): (Vec<String>, Vec<String>) =
        (old.iter().map(identity).collect(), new.iter().map(identity).collect());
    let changes = similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new);
    changes.iter().flat_map(|change| change.old_range().zip(change.new_range())).collect()
}
