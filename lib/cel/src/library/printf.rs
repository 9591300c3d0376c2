//! `format` and `strings.quote`.

use crate::value::Value::{self, Bool, Bytes, Double, Int, List, Map, Uint};
use crate::value::{Fault, as_text, fault};

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        match "\x07\x08\x0c\n\r\t\x0b\\\"".find(letter) {
            Some(place) => quoted.extend(['\\', b"abfnrtv\\\""[place].into()]),
            None => quoted.push(letter),
        }
    }
    quoted + "\""
}

pub fn format<'a>(mut template: &str, mut values: impl Iterator<Item = Value<'a>>) -> Result<String, Fault> {
    let (mut out, mut used) = (String::new(), 0);
    while let Some((before, clause)) = template.split_once('%') {
        out.push_str(before);
        let (precision, rest) = clause.split_at(clause.find(|letter| !matches!(letter, '.' | '0'..='9')).unwrap_or(0));
        let mut letters = rest.chars();
        let verb = letters.next().ok_or_else(|| fault("unexpected end of string"))?;
        template = letters.as_str();
        if verb == '%' {
            out.push('%');
            continue;
        }
        let value = values.next().ok_or_else(|| fault(format!("index {used} out of range")))?;
        let precision = precision.strip_prefix('.').and_then(|digits| digits.parse::<u8>().ok()).unwrap_or(6);
        let unfit =
            || fault(format!("error during formatting: %{verb} cannot take a value of type {}", value.type_name()));
        out.push_str(&clause_of(verb, precision.into(), &value).ok_or_else(unfit)?);
        used += 1;
    }
    Ok(out + template)
}

fn clause_of(verb: char, precision: usize, value: &Value<'_>) -> Option<String> {
    let whole = |sign: &str, number: u64| match verb {
        'd' => Some(format!("{sign}{number}")),
        'b' => Some(format!("{sign}{number:b}")),
        'o' => Some(format!("{sign}{number:o}")),
        'x' => Some(format!("{sign}{number:x}")),
        _ => None,
    };
    let hex = |bytes: &[u8]| Some(bytes.iter().fold(String::new(), |hex, byte| hex + &format!("{byte:02x}")));
    match (verb, value) {
        ('s', List(_) | Map(_) | Value::Null | Value::Type(_)) => nested(value),
        ('s', _) => as_text(value).ok(),
        ('X', _) => clause_of('x', precision, value).map(|hex| hex.to_ascii_uppercase()),
        ('x', Value::String(text)) => hex(text.as_bytes()),
        ('x', Bytes(bytes)) => hex(bytes),
        ('b', Bool(truth)) => whole("", (*truth).into()),
        ('f', Double(number)) => Some(in_thousands(&format!("{number:.precision$}"))),
        ('e', Double(number)) => Some(format!("{number:.precision$e}")),
        (_, Int(number)) => whole(if *number < 0 { "-" } else { "" }, number.unsigned_abs()),
        (_, Uint(number)) => whole("", *number),
        _ => None,
    }
}

/// The API server prints fixed-point numbers in the American way.
fn in_thousands(number: &str) -> String {
    let (mut grouped, first) = (number.to_owned(), usize::from(number.starts_with('-')));
    let mut place = number.find('.').unwrap_or(number.len());
    while place > first + 3 {
        place -= 3;
        grouped.insert(place, ',');
    }
    grouped
}

/// A value as it is written inside a list or a map.
fn nested(value: &Value<'_>) -> Option<String> {
    Some(match value {
        Value::Null => "null".into(),
        Value::Type(name) => (**name).into(),
        Value::String(text) => quote(text),
        Double(number) => format!("{number:.6}"),
        Bytes(_) => format!("b{}", quote(&as_text(value).ok()?)),
        Value::Duration(_) => format!("duration({})", quote(&as_text(value).ok()?)),
        Value::Timestamp(_) => format!("timestamp({})", quote(&as_text(value).ok()?)),
        List(list) => format!("[{}]", list.items().map(|item| nested(&item)).collect::<Option<Vec<_>>>()?.join(", ")),
        Map(map) => {
            let entries = map.entries().map(|(key, value)| Some(format!("{}:{}", nested(&key)?, nested(&value)?)));
            let mut entries = entries.collect::<Option<Vec<_>>>()?;
            entries.sort();
            format!("{{{}}}", entries.join(", "))
        }
        _ => as_text(value).ok()?,
    })
}
