//! Kubernetes' functions on URLs.

use std::rc::Rc;

use super::Signatures;
use crate::value::{Fault, Outcome, Url, Value, fault};

pub const SIGNATURES: Signatures =
    &[(".getScheme .getHost .getHostname .getPort .getEscapedPath .getQuery", 0..=0), ("url isURL", 1..=1)];

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    Ok(match (name, arguments) {
        ("isURL", [Value::String(text)]) => Value::Bool(Url::parse(text).is_some()),
        ("url", [Value::String(text)]) => {
            Value::Url(Rc::new(Url::parse(text).ok_or_else(|| fault(format!("{:?} is no absolute URL", &**text)))?))
        }
        ("getScheme", [Value::Url(url)]) => Value::text(&url.scheme),
        ("getHost", [Value::Url(url)]) => Value::text(&url.host),
        ("getHostname", [Value::Url(url)]) => Value::text(url.hostname()),
        ("getPort", [Value::Url(url)]) => Value::text(url.port()),
        ("getEscapedPath", [Value::Url(url)]) => Value::text(url.escaped_path()),
        ("getQuery", [Value::Url(url)]) => url.query(),
        _ => return Err(Fault::NoOverload),
    })
}
