//! Kyverno's wildcards, in which `*` stands for any run of characters and `?` for one.

use crate::cel;

pub fn is_in(text: &str) -> bool {
    text.contains(['*', '?'])
}

pub fn matches_all(pattern: &str) -> bool {
    !pattern.is_empty() && pattern.bytes().all(|byte| byte == b'*')
}

/// Whether Stile's lists of namespaces can hold it.
pub fn is_namespace_glob(pattern: &str) -> bool {
    !pattern.is_empty() && pattern.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'*'))
}

/// CEL for whether `expression` matches.
pub fn condition(expression: &str, pattern: &str) -> String {
    match pattern.strip_suffix('*') {
        _ if matches_all(pattern) => "true".into(),
        _ if !is_in(pattern) => cel::is_one_of(expression, [pattern]),
        Some(prefix) if !is_in(prefix) => format!("{expression}.startsWith({})", cel::string(prefix)),
        _ => {
            let parts = pattern.chars().map(|letter| match letter {
                '*' => ".*".into(),
                '?' => ".".into(),
                _ if r"\.+()|[]{}^$".contains(letter) => format!("\\{letter}"),
                _ => letter.to_string(),
            });
            format!("{expression}.matches({})", cel::string(&format!("(?s)^{}$", parts.collect::<String>())))
        }
    }
}

/// An empty list matches everything.
pub fn any_condition(expression: &str, patterns: &[String]) -> String {
    if patterns.is_empty() { "true".into() } else { cel::any(patterns.iter().map(|one| condition(expression, one))) }
}
