//! Kubernetes' named formats.

use super::Signatures;
use crate::value::{FORMATS, Fault, Outcome, Value};

pub const SIGNATURES: Signatures = &[
    ("format.dns1123Label format.dns1123Subdomain format.dns1035Label format.qualifiedName format.labelValue", 0..=0),
    ("format.dns1123LabelPrefix format.dns1123SubdomainPrefix format.dns1035LabelPrefix", 0..=0),
    ("format.uri format.uuid format.byte format.date format.datetime", 0..=0),
    ("format.named .validate", 1..=1),
];

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    let named = |name: &str| FORMATS.iter().find(|format| format.name == name).map(Value::Format);
    match (name, arguments) {
        ("format.named", [Value::String(name)]) => Ok(Value::optional(named(name))),
        ("validate", [Value::Format(format), Value::String(text)]) => {
            let problems = || Value::list([Value::text(format!("it is not a valid {}", format.name))]);
            Ok(Value::optional((!(format.fits)(text)).then(problems)))
        }
        _ => name.strip_prefix("format.").and_then(named).ok_or(Fault::NoOverload),
    }
}
