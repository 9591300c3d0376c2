//! Distinguished names and alternative names.

use std::net::IpAddr;

use super::der::{BOOLEAN, Element, OCTETS, SEQUENCE, arcs, bytes, list_or_null};
use crate::value::Value;

pub const EMAIL: u8 = 0x81;
pub const DNS: u8 = 0x82;
pub const URI: u8 = 0x86;
pub const IP: u8 = 0x87;

/// By the last number of their identifiers.
const LISTS: [(&str, u64); 7] = [
    ("Country", 6),
    ("Locality", 7),
    ("Province", 8),
    ("StreetAddress", 9),
    ("Organization", 10),
    ("OrganizationalUnit", 11),
    ("PostalCode", 17),
];

pub fn distinguished<'a>(name: Element<'_>) -> Option<Value<'a>> {
    name.tagged(SEQUENCE)?;
    let mut all = Vec::new();
    for set in name.children()? {
        all.extend(set.children()?.into_iter().map(attribute).collect::<Option<Vec<_>>>()?);
    }
    let values =
        |arc: u64| all.iter().filter(move |(id, _)| *id == [2, 5, 4, arc]).filter_map(|(_, pair)| pair.get("Value"));
    let lists = LISTS.map(|(field, arc)| (field, list_or_null(values(arc))));
    Some(Value::map(lists.into_iter().chain([
        ("CommonName", values(3).next_back().unwrap_or("".into())),
        ("SerialNumber", values(5).next_back().unwrap_or("".into())),
        ("Names", list_or_null(all.iter().map(|(_, pair)| pair.clone()))),
        ("ExtraNames", Value::Null),
    ])))
}

/// Its identifier, and a map of its type and value.
pub fn attribute<'a>(pair: Element<'_>) -> Option<(Vec<u64>, Value<'a>)> {
    let [id, value, ..] = pair.children()?[..] else { return None };
    let value = match value.tag {
        BOOLEAN => Value::Bool(value.content != [0]),
        OCTETS => bytes(value.content),
        _ => value.text(),
    };
    let id = id.oid()?;
    let pair = Value::map([("Type", arcs(&id)), ("Value", value)]);
    Some((id, pair))
}

pub fn address<'a>(bytes: &[u8]) -> Option<Value<'a>> {
    let address =
        <[u8; 4]>::try_from(bytes).map(IpAddr::from).or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from));
    Some(address.ok()?.to_canonical().to_string().into())
}

/// With the fields of Go's `url.URL`.
pub fn url<'a>(written: &[u8]) -> Option<Value<'a>> {
    let text = str::from_utf8(written).ok()?;
    let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
    let (text, query) = text.split_once('?').map_or((text, None), |(text, query)| (text, Some(query)));
    let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| !scheme.contains('/')).unwrap_or(("", text));
    let (opaque, authority, path) = match rest.strip_prefix("//") {
        Some(rest) => {
            let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            ("", Some(authority), path)
        }
        None if scheme.is_empty() || rest.starts_with('/') => ("", None, rest),
        None => (rest, None, ""),
    };
    let (user, host) = authority
        .and_then(|all| all.rsplit_once('@'))
        .map_or((None, authority), |(user, host)| (Some(user), Some(host)));
    let copy = |text: &str| Value::from(text.to_owned());
    let raw = |text: &str| copy(if text.contains('%') { text } else { "" });
    Some(Value::map([
        ("Scheme", scheme.to_ascii_lowercase().into()),
        ("Opaque", copy(opaque)),
        ("User", user.map_or(Value::Null, |_| Value::Map([].into()))),
        ("Host", copy(host.unwrap_or_default())),
        ("Path", unescape(path)?.into()),
        ("RawPath", raw(path)),
        ("OmitHost", (!scheme.is_empty() && authority.is_none() && !path.is_empty()).into()),
        ("ForceQuery", (query == Some("")).into()),
        ("RawQuery", copy(query.unwrap_or_default())),
        ("Fragment", unescape(fragment)?.into()),
        ("RawFragment", raw(fragment)),
    ]))
}

fn unescape(text: &str) -> Option<String> {
    let mut parts = text.split('%');
    let mut out = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2)?;
        out.push(u8::from_str_radix(digits, 16).ok()?);
        out.extend(rest.bytes());
    }
    Some(String::from_utf8_lossy(&out).into_owned())
}
