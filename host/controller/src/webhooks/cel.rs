//! The CEL of `matchConditions`. An error in one would fail every request that it sees, so nothing here can fail.

use stile_api::{Glob, LabelSelector, Operator, Requirement};

pub(super) const TRUE: &str = "true";
pub(super) const FALSE: &str = "false";

/// Gives `body` the request's namespace as `ns`, which for a Namespace is its name, and its
/// `group/resource/subresource` as `res`.
pub(super) fn with_variables(body: &str) -> String {
    const NS: &str = "request.resource.group == '' && request.resource.resource == 'namespaces' \
                      ? request.?name.orValue('') : request.?namespace.orValue('')";
    const RES: &str =
        "request.resource.group + '/' + request.resource.resource + '/' + request.?subResource.orValue('')";
    format!("[{NS}].exists(ns, [{RES}].exists(res, {body}))")
}

pub(super) fn string(text: &str) -> String {
    let escape = |character: char| match character {
        '\'' | '\\' => format!("\\{character}"),
        ' '..='~' => character.to_string(),
        _ => format!("\\U{:08x}", u32::from(character)),
    };
    format!("'{}'", text.chars().map(escape).collect::<String>())
}

pub(super) fn is_in(value: &str, listed: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    match &listed.into_iter().map(|text| string(text.as_ref())).collect::<Vec<_>>()[..] {
        [] => FALSE.into(),
        [only] => format!("{value} == {only}"),
        several => format!("{value} in [{}]", several.join(", ")),
    }
}

pub(super) fn not(term: &str) -> String {
    match term {
        TRUE => FALSE.into(),
        FALSE => TRUE.into(),
        _ => format!("!({term})"),
    }
}

pub(super) fn all(terms: impl IntoIterator<Item = String>) -> String {
    join(terms, " && ", TRUE, FALSE)
}

pub(super) fn any(terms: impl IntoIterator<Item = String>) -> String {
    join(terms, " || ", FALSE, TRUE)
}

fn join(terms: impl IntoIterator<Item = String>, operator: &str, neutral: &str, decisive: &str) -> String {
    let terms: Vec<String> = terms.into_iter().filter(|term| term != neutral).collect();
    match &terms[..] {
        _ if terms.iter().any(|term| term == decisive) => decisive.into(),
        [] => neutral.into(),
        [only] => only.clone(),
        several => format!("({})", several.join(operator)),
    }
}

/// Whether the request is in a namespace that one of `globs` matches.
pub(super) fn in_namespaces<'a>(globs: impl IntoIterator<Item = &'a Glob>) -> String {
    // A glob with any other character matches no namespace.
    let can_match = |glob: &&str| !glob.is_empty() && glob.bytes().all(|byte| is_name_byte(byte) || byte == b'*');
    let globs = globs.into_iter().map(|glob| glob.0.as_str()).filter(can_match);
    let (wild, exact): (Vec<&str>, Vec<&str>) = globs.partition(|glob| glob.contains('*'));
    let by_pattern =
        (!wild.is_empty()).then(|| format!("(ns != '' && ns.matches('^({})$'))", wild.join("|").replace('*', ".*")));
    any([is_in("ns", exact)].into_iter().chain(by_pattern))
}

/// Whether `glob` matches the key of a label or an annotation.
pub(super) fn matches(key: &str, glob: &Glob) -> String {
    if !glob.0.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./*".contains(&byte)) {
        return FALSE.into();
    }
    format!("{key}.matches('^{}$')", glob.0.replace('.', "[.]").replace('*', ".*"))
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-'
}

/// Whether the old or the new object has the labels.
pub(super) fn has_labels(selector: &LabelSelector) -> String {
    if selector.is_empty() {
        return TRUE.into();
    }
    let exists = |key: &str| format!("{} in labels", string(key));
    let is_one_of =
        |key: &str, values: &[String]| all([exists(key), is_in(&format!("labels[{}]", string(key)), values)]);
    let exact = selector.match_labels.iter().map(|(key, value)| is_one_of(key, std::slice::from_ref(value)));
    let others = selector.match_expressions.iter().map(|Requirement { key, operator, values }| match operator {
        Operator::In => is_one_of(key, values),
        Operator::NotIn => not(&is_one_of(key, values)),
        Operator::Exists => exists(key),
        Operator::DoesNotExist => not(&exists(key)),
    });
    let labels = "has(o.metadata) && has(o.metadata.labels) && o.metadata.labels != null ? o.metadata.labels : dyn({})";
    format!("[object, oldObject].exists(o, o != null && [{labels}].exists(labels, {}))", all(exact.chain(others)))
}
