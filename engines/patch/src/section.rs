//! Writing one of `defaults`, `set` and `append` into an object.

use std::collections::HashSet;

use stile_merge::{Field, Schema, Tree, identity};
use stile_values::{Kind, Node, pointer};

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    Defaults,
    Set,
    Append,
}

pub struct Writer<'s> {
    schema: &'s dyn Schema,
    path: String,
}

impl<'s> Writer<'s> {
    pub fn new(schema: &'s dyn Schema) -> Self {
        Self { schema, path: String::new() }
    }

    /// A `target` that is null has no value, and stays null if there is nothing to write.
    pub fn write<'a>(&mut self, section: Section, target: &mut Tree<'a>, part: Node<'a>) -> Result<(), String> {
        match part.kind() {
            Kind::Map => self.map(section, target, part),
            Kind::List => self.list(section, target, part),
            _ => {
                if section == Section::Set || (section == Section::Defaults && target.is_null()) {
                    *target = Tree::Node(part);
                }
                Ok(())
            }
        }
    }

    fn below<T>(&mut self, step: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        let length = self.path.len();
        pointer::push(&mut self.path, step);
        let result = work(self);
        self.path.truncate(length);
        result
    }

    fn map<'a>(&mut self, section: Section, target: &mut Tree<'a>, part: Node<'a>) -> Result<(), String> {
        if !matches!(target.open(), Tree::Map(_)) {
            let mut made = Tree::Node(Node::EMPTY_MAP);
            self.map(section, &mut made, part)?;
            // `emptyDir: {}` is a value, and a parent of nothing is not.
            let is_value = matches!(&made, Tree::Map(entries) if !entries.is_empty())
                || (part.entries().next().is_none() && section != Section::Append);
            if is_value && (target.is_null() || section == Section::Set) {
                *target = made;
            }
            return Ok(());
        }
        self.fields(section, target, part, &[])
    }

    /// Writes the fields of `part`, other than `keys`, into an open map.
    fn fields<'a>(
        &mut self,
        section: Section,
        map: &mut Tree<'a>,
        part: Node<'a>,
        keys: &[&str],
    ) -> Result<(), String> {
        let Tree::Map(entries) = map else { return Ok(()) };
        for (key, value) in part.entries().filter(|(key, _)| !keys.contains(key)) {
            let mut new = Tree::NULL;
            self.below(key, |writer| writer.write(section, entries.get_mut(key).unwrap_or(&mut new), value))?;
            if !new.is_null() {
                entries.insert(key.into(), new);
            }
        }
        Ok(())
    }

    fn list<'a>(&mut self, section: Section, target: &mut Tree<'a>, part: Node<'a>) -> Result<(), String> {
        let field = self.schema.field(&self.path);
        let keys = field.as_ref().and_then(Field::apply_keys).unwrap_or_default();
        if keys.is_empty() && part.items().any(|entry| entry.str_at("/name") == Some("*")) {
            let path = pointer::field_path(&self.path);
            return Err(format!("{path} has no merge key that Stile knows of, so * cannot pick its entries"));
        }
        if keys.is_empty() && section != Section::Append {
            if section == Section::Set || target.is_null() {
                *target = Tree::Node(part);
            }
            return Ok(());
        }
        let mut made = Vec::new();
        let may_be_made = target.is_null() || section == Section::Set;
        let items = if let Tree::List(items) = target.open() { items } else { &mut made };
        match field.as_ref().filter(|_| !keys.is_empty()) {
            Some(field) => part.items().try_for_each(|entry| self.entry(section, items, entry, field, &keys))?,
            None => {
                let present: HashSet<_> = items.iter().map(|item| identity(item.to_doc().root())).collect();
                items.extend(part.items().filter(|entry| !present.contains(&identity(*entry))).map(Tree::Node));
            }
        }
        if may_be_made && !made.is_empty() {
            *target = Tree::List(made);
        }
        Ok(())
    }

    /// Merges one entry into each item that its keys pick.
    fn entry<'a>(
        &mut self,
        section: Section,
        items: &mut Vec<Tree<'a>>,
        entry: Node<'a>,
        field: &Field,
        keys: &[&str],
    ) -> Result<(), String> {
        let is_pattern = keys.iter().any(|key| entry.get(key).is_some_and(|value| text(value).contains('*')));
        let mut is_present = false;
        for item in items.iter_mut() {
            let Tree::Map(fields) = item.open() else { continue };
            let picks = |key: &&str| {
                let found = match fields.get(*key) {
                    Some(Tree::Node(value)) if !value.is_null() => Some(*value),
                    _ => field.key_default(key),
                };
                match entry.get(key) {
                    None if is_pattern => true,
                    wanted => matches(wanted.or(field.key_default(key)).map_or("", text), found.map_or("", text)),
                }
            };
            if keys.iter().all(picks) {
                is_present = true;
                self.below("0", |writer| writer.fields(section, item, entry, keys))?;
            }
        }
        if !is_present && !is_pattern {
            let mut new = Tree::NULL;
            self.below("0", |writer| writer.write(Section::Set, &mut new, entry))?;
            items.push(new);
        }
        Ok(())
    }
}

fn text(key: Node<'_>) -> &str {
    key.as_str().or_else(|| key.number_text()).unwrap_or_default()
}

/// `*` stands for any run of characters.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((head, wild)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = wild.rsplit_once('*').unwrap_or(("", wild));
    let between = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(tail));
    between.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}
