//! CEL for what Stile's `match` cannot say with its own fields.

mod needs;
mod scan;

use stile_api::{LabelSelector, Operator};

pub use self::needs::{all_in, allow_lookups, provide_for, references, references_in};
pub use self::scan::{code, top_level};

pub const NAME: &str = "request.?name.orValue('')";
pub const NAMESPACE: &str = "request.?namespace.orValue('')";
pub const SUBRESOURCE: &str = "request.?subResource.orValue('')";

pub fn string(text: &str) -> String {
    // JSON's escapes are all CEL's too.
    serde_json::Value::from(text).to_string()
}

pub fn is_one_of(expression: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    match &values.into_iter().map(|value| string(value.as_ref())).collect::<Vec<_>>()[..] {
        [only] => format!("{expression} == {only}"),
        values => format!("{expression} in [{}]", values.join(", ")),
    }
}

pub fn all(terms: impl IntoIterator<Item = String>) -> String {
    join(terms, " && ", "true", "false")
}

pub fn any(terms: impl IntoIterator<Item = String>) -> String {
    join(terms, " || ", "false", "true")
}

pub fn not(term: &str) -> String {
    match term {
        "true" => "false".into(),
        "false" => "true".into(),
        _ => format!("!({term})"),
    }
}

fn join(terms: impl IntoIterator<Item = String>, operator: &str, neutral: &str, decisive: &str) -> String {
    let terms: Vec<String> = terms.into_iter().filter(|term| term != neutral).collect();
    match &terms[..] {
        [] => neutral.into(),
        _ if terms.iter().any(|term| term == decisive) => decisive.into(),
        [only] => only.clone(),
        _ => format!("({})", terms.join(operator)),
    }
}

/// Whether the labels of `object`, an expression whose value is not null, meet a selector.
pub fn selects(selector: &LabelSelector, object: &str) -> String {
    let label = |key: &str| format!("{object}.?metadata.?labels[?{}]", string(key));
    let has = |key: &str, values: &[String]| {
        format!("({}.hasValue() && {})", label(key), is_one_of(&format!("{}.value()", label(key)), values))
    };
    let labels = selector.match_labels.iter().map(|(key, value)| has(key, std::slice::from_ref(value)));
    all(labels.chain(selector.match_expressions.iter().map(|wanted| match wanted.operator {
        Operator::In => has(&wanted.key, &wanted.values),
        Operator::NotIn => not(&has(&wanted.key, &wanted.values)),
        Operator::Exists => format!("{}.hasValue()", label(&wanted.key)),
        Operator::DoesNotExist => format!("!{}.hasValue()", label(&wanted.key)),
    })))
}
