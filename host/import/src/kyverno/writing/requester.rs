//! A stored object does not say who asked for it.

use stile_api::Invalid;
use stile_values::{Node, pointer};

use crate::kyverno::filter::{Block, Filter};

const VARIABLES: [&str; 5] =
    ["request.userInfo", "request.roles", "request.clusterRoles", "serviceAccountNamespace", "serviceAccountName"];
/// Their values are expressions without any braces.
const EXPRESSIONS: [&str; 3] = ["jmesPath", "list", "expression"];
const REASON: &str = "the rule runs on stored objects, which do not say who asked for them";

pub fn refuse_reading(policy: Node<'_>, path: &str) -> Result<(), Invalid> {
    match policy.at(path).and_then(read_by) {
        Some((place, name)) => {
            Err(Invalid::new(format!("{path}{place}"), format!("{name} is not supported here: {REASON}")))
        }
        None => Ok(()),
    }
}

pub fn refuse_matching(block: &Block, path: &str) -> Result<(), Invalid> {
    if block.filters.iter().any(Filter::has_subjects) {
        return Err(Invalid::new(path, format!("subjects, roles and clusterRoles are not supported here: {REASON}")));
    }
    Ok(())
}

/// Where below `node` a variable of the requester is read, and which.
pub fn read_by(node: Node<'_>) -> Option<(String, &'static str)> {
    let items = node.items().enumerate().map(|(at, item)| (at.to_string(), item));
    let mut parts = items.chain(node.entries().map(|(key, value)| (key.to_owned(), value)));
    parts.find_map(|(step, part)| {
        let text = part.as_str().unwrap_or_default();
        let own = if EXPRESSIONS.contains(&step.as_str()) { named_in(text) } else { braced_in(text) };
        let (below, name) =
            own.or_else(|| braced_in(&step)).map(|name| (String::new(), name)).or_else(|| read_by(part))?;
        Some((pointer::join("", &step) + &below, name))
    })
}

fn braced_in(text: &str) -> Option<&'static str> {
    named_in(text.split_once("{{")?.1.rsplit_once("}}")?.0)
}

fn named_in(code: &str) -> Option<&'static str> {
    let code = code.replace('"', "");
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    VARIABLES.into_iter().find(|name| {
        code.match_indices(name).any(|(at, _)| {
            !code[..at].ends_with(|letter| is_word(letter) || letter == '.')
                && !code[at + name.len()..].starts_with(|letter| is_word(letter) || letter == ':')
        })
    })
}
