//! Which kinds a policy's expressions may give, so that it can be allowed to write those alone.

use std::collections::BTreeSet;

use serde_json::Value;
use stile_api::Invalid;

use crate::cel;
use crate::kyverno::libraries;

/// What follows a name when only a part of the object is read.
const PARTS: [&str; 6] = ["apiVersion", "data", "kind", "metadata", "spec", "status"];

#[derive(Default)]
struct Found<'s> {
    kinds: BTreeSet<String>,
    has_trigger: bool,
    /// The variables that were followed.
    seen: BTreeSet<&'s str>,
}

/// Of the objects that reach `generator.Apply`.
pub fn generated(
    settings: &Value,
    of_trigger: impl Fn() -> Result<BTreeSet<String>, Invalid>,
    path: &str,
) -> Result<BTreeSet<String>, Invalid> {
    let mut kinds = BTreeSet::new();
    for expression in cel::all_in(settings) {
        for call in cel::references(expression).into_iter().filter(|rest| rest.starts_with("generator.")) {
            let objects = call.split_once('(').and_then(|(_, rest)| items(rest).pop()).unwrap_or_default();
            // The objects may be those of a loop around the call.
            let found = given_by(objects, settings, &of_trigger, path);
            kinds.extend(found.or_else(|_| given_by(expression, settings, &of_trigger, path))?);
        }
    }
    if kinds.is_empty() { Err(Invalid::new(path, "nothing calls generator.Apply")) } else { Ok(kinds) }
}

/// Of the objects that an expression writes out, looks up or takes from the trigger. It is an error if there is none.
pub fn given_by(
    expression: &str,
    settings: &Value,
    of_trigger: &impl Fn() -> Result<BTreeSet<String>, Invalid>,
    path: &str,
) -> Result<BTreeSet<String>, Invalid> {
    let unknown = || {
        let problem = "write each object's apiVersion and kind as plain strings, so that it is known what it may write";
        Invalid::new(path, problem)
    };
    let mut found = Found::default();
    found.scan(expression, settings).ok_or_else(unknown)?;
    if found.has_trigger {
        found.kinds.extend(of_trigger()?);
    }
    Some(found.kinds).filter(|kinds| !kinds.is_empty()).ok_or_else(unknown)
}

impl<'s> Found<'s> {
    /// None if an object's kind is not a literal.
    fn scan(&mut self, expression: &'s str, settings: &'s Value) -> Option<()> {
        let others = self.without_objects(expression)?;
        // It makes an object of each item, and so does not give the items themselves.
        if others != expression && others.contains(".map(") {
            return Some(());
        }
        for rest in cel::references(&others) {
            let rest = &expression[expression.len() - rest.len()..];
            self.kinds.extend(libraries::lookup(rest));
            let mut steps = rest.split(|letter: char| !(letter.is_ascii_alphanumeric() || "_.?".contains(letter)));
            let path = steps.next().unwrap_or_default();
            match path.split('.').map(|step| step.trim_start_matches('?')).collect::<Vec<_>>()[..] {
                ["object" | "oldObject"] | ["request", "object" | "oldObject"] => self.has_trigger = true,
                ["variables", _, part, ..] if PARTS.contains(&part) => {}
                ["variables", name, ..] if self.seen.insert(name) => {
                    let variables = settings["variables"].as_array().into_iter().flatten();
                    for variable in variables.filter(|variable| variable["name"] == name) {
                        self.scan(variable["expression"].as_str()?, settings)?;
                    }
                }
                _ => {}
            }
        }
        Some(())
    }

    /// Notes the kind of each map that is an object, and leaves spaces in its place.
    fn without_objects(&mut self, expression: &str) -> Option<String> {
        let (mut blanked, mut done) = (expression.to_owned(), 0);
        for (at, _) in cel::code(expression).filter(|(_, letter)| *letter == '{') {
            if at < done {
                continue;
            }
            let inside = &expression[at + 1..];
            let entries = items(inside);
            let value = |key: &str| {
                let mut pairs = entries.iter().filter_map(|entry| entry.split_once(':'));
                pairs.find(|(own, _)| plain_string(own) == Some(key)).map(|(_, value)| value)
            };
            let (Some(api_version), Some(kind)) = (value("apiVersion"), value("kind")) else { continue };
            if [api_version, kind].map(undyn) == [Some("object.apiVersion"), Some("object.kind")] {
                self.has_trigger = true;
            } else {
                let (api_version, kind) = (plain_string(api_version)?, plain_string(kind)?);
                if kind.ends_with("List") && value("items").is_some() {
                    continue;
                }
                self.kinds.insert(format!("{}/{kind}", api_version.split_once('/').map_or("core", |(group, _)| group)));
            }
            done = at + 1 + cel::top_level(inside).find(|(_, letter)| *letter == '}')?.0;
            blanked.replace_range(at..done, &" ".repeat(done - at));
        }
        Some(blanked)
    }
}

/// What is between commas, up to the bracket that closes them.
fn items(text: &str) -> Vec<&str> {
    let (mut items, mut start) = (Vec::new(), 0);
    for (at, letter) in cel::top_level(text).filter(|(_, letter)| ",)]}".contains(*letter)) {
        items.push(&text[start..at]);
        start = at + 1;
        if letter != ',' {
            break;
        }
    }
    items
}

/// Without any `dyn()` around it, or comments before it.
fn undyn(text: &str) -> Option<&str> {
    let mut text = text.trim();
    while text.starts_with("//") {
        text = text.split_once('\n')?.1.trim();
    }
    Some(text.strip_prefix("dyn(").and_then(|inner| inner.strip_suffix(')')).unwrap_or(text).trim())
}

fn plain_string(text: &str) -> Option<&str> {
    let text = undyn(text)?;
    let inner = ['"', '\''].iter().find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote))?;
    (!inner.contains(['"', '\'', '\\'])).then_some(inner)
}
