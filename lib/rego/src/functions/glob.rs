//! `glob.match`, by way of a regular expression.

use super::regex;
use crate::value::Value;

pub fn is_match<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let delimiters = match &arguments[1] {
        Value::Null => String::new(),
        Value::Array(items) if items.is_empty() => ".".into(),
        Value::Array(items) => {
            items.iter().map(|item| item.as_str().filter(|text| text.chars().count() == 1)).collect::<Option<_>>()?
        }
        _ => return None,
    };
    let pattern = translate(arguments[0].as_str()?, &delimiters)?;
    Some(regex::compiled(&pattern)?.is_match(arguments[2].as_str()?).into())
}

fn translate(glob: &str, delimiters: &str) -> Option<String> {
    let literal = |letter: char| format!(r"\x{{{:x}}}", u32::from(letter));
    let one = match delimiters {
        "" => ".".to_owned(),
        _ => format!("[^{}]", delimiters.chars().map(literal).collect::<String>()),
    };
    let (mut pattern, mut letters, mut open_braces) = (String::from(r"(?s)\A(?:"), glob.chars().peekable(), 0);
    while let Some(letter) = letters.next() {
        match letter {
            '*' if letters.next_if_eq(&'*').is_some() => pattern += ".*",
            '*' => pattern.extend([one.as_str(), "*"]),
            '?' => pattern += &one,
            '\\' => pattern += &literal(letters.next()?),
            '[' => {
                pattern += if letters.next_if_eq(&'!').is_some() { "[^" } else { "[" };
                while letters.next_if_eq(&']').is_none() {
                    match letters.next()? {
                        '-' => pattern.push('-'),
                        '\\' => pattern += &literal(letters.next()?),
                        letter => pattern += &literal(letter),
                    }
                }
                pattern.push(']');
            }
            '{' => {
                open_braces += 1;
                pattern += "(?:";
            }
            '}' if open_braces > 0 => {
                open_braces -= 1;
                pattern.push(')');
            }
            ',' if open_braces > 0 => pattern.push('|'),
            _ => pattern += &literal(letter),
        }
    }
    Some(pattern + r")\z")
}
