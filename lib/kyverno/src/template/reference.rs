//! `$(./../path)`: another value of the same pattern or patch.

use serde_json::Value;

const OPERATORS: [&str; 5] = [">=", "<=", ">", "<", "!"];

/// `text`, which stands at `path` in `root`, with its references replaced and `\$(` unescaped.
pub fn resolve(text: &str, root: &Value, path: &[&str]) -> Result<String, String> {
    let (mut resolved, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("$(") {
        let word = after.split(' ').next().unwrap_or_default();
        match (word.rfind(')').filter(|end| *end > 0), before.strip_suffix('\\')) {
            (Some(end), None) => {
                resolved.extend([before, &follow(&word[..end], root, path)?]);
                rest = &after[end + 1..];
            }
            (end, unescaped) => {
                resolved.extend([unescaped.filter(|_| end.is_some()).unwrap_or(before), "$("]);
                rest = after;
            }
        }
    }
    Ok(resolved + rest)
}

/// For text that has no other value to refer to.
pub fn unescape_references(text: &str) -> String {
    text.replace("\\$(", "$(")
}

fn follow(reference: &str, root: &Value, path: &[&str]) -> Result<String, String> {
    let operator = OPERATORS.into_iter().find(|operator| reference.starts_with(operator)).unwrap_or_default();
    let target = &reference[operator.len()..];
    let mut steps = if target.starts_with('/') { Vec::new() } else { path.to_vec() };
    for step in target.strip_prefix("/mutate/patchStrategicMerge").unwrap_or(target).split('/') {
        match step {
            "" | "." => {}
            ".." => _ = steps.pop(),
            _ => steps.push(step),
        }
    }
    let found = steps.into_iter().try_fold(root, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.as_object()?.iter().find(|(key, _)| without_anchor(key) == step).map(|(_, value)| value),
    });
    match found {
        Some(Value::String(text)) => Ok(format!("{operator}{text}")),
        Some(Value::Number(number)) if !operator.is_empty() => Ok(format!("{operator}{number}")),
        _ => Err(format!("$({reference}) refers to no string; if it is meant as text, write \\$({reference})")),
    }
}

pub fn without_anchor(key: &str) -> &str {
    let parts = key.strip_suffix(')').and_then(|rest| rest.split_once('('));
    parts.filter(|(sign, _)| ["", "=", "^", "X", "<", "+"].contains(sign)).map_or(key, |(_, key)| key)
}
