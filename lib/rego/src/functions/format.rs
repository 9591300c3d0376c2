//! `sprintf`. Go's has a result whatever its arguments, and a message that was undefined would take its violation along.

use super::fault;
use crate::value::Value;

/// What OPA hands to Go: anything but a number is a string.
enum Argument {
    Integer(i128),
    Float(f64),
    Text(String),
}

pub fn sprintf<'a>(arguments: &[Value<'a>]) -> Option<Value<'a>> {
    let (mut rest, mut values) = (arguments[0].as_str()?, arguments[1].as_array()?.iter().map(Argument::of));
    let mut out = String::new();
    while let Some((before, after)) = rest.split_once('%') {
        out += before;
        let after_options =
            after.trim_start_matches(|letter: char| "+-# .".contains(letter) || letter.is_ascii_digit());
        let (options, mut letters) = (&after[..after.len() - after_options.len()], after_options.chars());
        out += &match letters.next() {
            None => "%!(NOVERB)".into(),
            Some('%') => "%".into(),
            Some('[' | '*') => return fault("sprintf does not support %[n] and %*"),
            Some(verb) => {
                values.next().map_or(Some(format!("%!{verb}(MISSING)")), |value| value.format(verb, options))?
            }
        };
        rest = letters.as_str();
    }
    out += rest;
    let extra: Vec<String> = values.map(|value| value.with_type()).collect();
    if !extra.is_empty() {
        out += &format!("%!(EXTRA {})", extra.join(", "));
    }
    Some(out.into())
}

impl Argument {
    fn of(value: &Value<'_>) -> Self {
        match value {
            Value::Integer(integer) => Self::Integer(i128::from(*integer)),
            Value::Number(number) => match (number.as_i128(), number.as_f64()) {
                (Ok(integer), _) => Self::Integer(integer),
                (_, Ok(float)) => Self::Float(float),
                _ => Self::Text(as_rego(value)),
            },
            _ => Self::Text(value.as_str().map_or_else(|| as_rego(value), str::to_owned)),
        }
    }

    fn plain(&self) -> String {
        match self {
            Self::Integer(integer) => integer.to_string(),
            Self::Float(float) => float.to_string(),
            Self::Text(text) => text.clone(),
        }
    }

    fn with_type(&self) -> String {
        let name = match self {
            Self::Integer(_) => "int",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
        };
        format!("{name}={}", self.plain())
    }

    /// `options` are the flags, the width and the precision.
    fn format(&self, verb: char, options: &str) -> Option<String> {
        let (flags, size) = options.split_at(options.find(|letter| !"+-# 0".contains(letter)).unwrap_or(options.len()));
        let (width, precision) = size.split_once('.').map_or((size, None), |(width, digits)| (width, Some(digits)));
        let number =
            |digits: &str| usize::from(digits.parse::<u8>().unwrap_or(if digits.is_empty() { 0 } else { u8::MAX }));
        let (width, precision) = (number(width), precision.map(number));
        let cut = |text: &str| text.chars().take(precision.unwrap_or(usize::MAX)).collect::<String>();
        let mut body = match (verb, self) {
            ('v', Self::Text(text)) if flags.contains('#') => quoted(&cut(text)),
            ('v' | 's', Self::Text(text)) => cut(text),
            ('q', Self::Text(text)) => quoted(&cut(text)),
            ('x', Self::Text(text)) => text.bytes().map(|byte| format!("{byte:02x}")).collect(),
            ('v' | 'd', Self::Integer(_)) | ('v' | 'g', Self::Float(_)) => self.plain(),
            ('x', Self::Integer(integer @ 0..)) => format!("{integer:x}"),
            ('X', Self::Integer(integer @ 0..)) => format!("{integer:X}"),
            ('o', Self::Integer(integer @ 0..)) => format!("{integer:o}"),
            ('b', Self::Integer(integer @ 0..)) => format!("{integer:b}"),
            ('f' | 'F', Self::Float(float)) => format!("{float:.*}", precision.unwrap_or(6)),
            ('b' | 'c' | 'o' | 'O' | 'q' | 'U' | 'x' | 'X', Self::Integer(_))
            | ('b' | 'e' | 'E' | 'G' | 'x' | 'X', Self::Float(_))
            | ('X', Self::Text(_))
            | ('T', _) => return fault(format!("sprintf does not support %{verb} of {}", self.with_type())),
            _ => return Some(format!("%!{verb}({})", self.with_type())),
        };
        if flags.contains('+') && verb != 'v' && !matches!(self, Self::Text(_)) && !body.starts_with('-') {
            body.insert(0, '+');
        }
        let missing = width.saturating_sub(body.chars().count());
        if flags.contains('-') {
            body += &" ".repeat(missing);
        } else if flags.contains('0') {
            body.insert_str(usize::from(body.starts_with(['+', '-'])), &"0".repeat(missing));
        } else {
            body.insert_str(0, &" ".repeat(missing));
        }
        Some(body)
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn as_rego(value: &Value<'_>) -> String {
    let joined = |parts: &mut dyn Iterator<Item = String>| parts.collect::<Vec<_>>().join(", ");
    match value {
        Value::Str(text) => quoted(text),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", joined(&mut items.iter().map(as_rego))),
        Value::Set(items) if items.is_empty() => "set()".into(),
        Value::Set(items) => format!("{{{}}}", joined(&mut items.iter().map(as_rego))),
        Value::Object(map) => {
            let mut entries = map.iter().map(|(key, value)| format!("{}: {}", as_rego(key), as_rego(value)));
            format!("{{{}}}", joined(&mut entries))
        }
        Value::Number(number) => number.as_i128().map_or_else(|_| number.to_string(), |integer| integer.to_string()),
        _ => value.to_regorus().to_string(),
    }
}
