//! The fields that come from a certificate's extensions.

use super::der::{BOOLEAN, Element, INTEGER, OCTETS, arcs, bytes, dotted, list_or_null};
use super::names::{self, DNS, EMAIL, IP, URI};
use crate::value::Value;

/// Of two with the same name, the later counts.
pub type Fields<'a> = Vec<(&'static str, Value<'a>)>;

const NULL_IF_ABSENT: &str = "ExtKeyUsage UnknownExtKeyUsage SubjectKeyId AuthorityKeyId OCSPServer \
    IssuingCertificateURL PermittedDNSDomains ExcludedDNSDomains PermittedIPRanges ExcludedIPRanges \
    PermittedEmailAddresses ExcludedEmailAddresses PermittedURIDomains ExcludedURIDomains CRLDistributionPoints \
    PolicyIdentifiers Policies PolicyMappings";
const FALSE_IF_ABSENT: &str = "BasicConstraintsValid IsCA MaxPathLenZero PermittedDNSDomainsCritical \
    InhibitAnyPolicyZero InhibitPolicyMappingZero RequireExplicitPolicyZero";
const ZERO_IF_ABSENT: &str = "KeyUsage MaxPathLen InhibitAnyPolicy InhibitPolicyMapping RequireExplicitPolicy";

struct Extension<'d> {
    id: Vec<u64>,
    is_critical: bool,
    value: &'d [u8],
}

fn read(all: Element<'_>) -> Option<Vec<Extension<'_>>> {
    let one = |extension| {
        let id = Element::children(extension)?.first()?.oid()?;
        Some(Extension { id, is_critical: is_set(extension), value: extension.child(OCTETS)?.content })
    };
    all.children()?.into_iter().map(one).collect()
}

fn is_set(parent: Element<'_>) -> bool {
    parent.child(BOOLEAN).is_some_and(|flag| flag.content != [0])
}

fn with_tag<'d>(all: &[Element<'d>], tag: u8) -> impl Iterator<Item = Element<'d>> {
    all.iter().copied().filter(move |element| element.tag == tag)
}

fn texts<'a>(all: &[Element<'_>], tag: u8) -> Value<'a> {
    list_or_null(with_tag(all, tag).map(Element::text))
}

fn each<'a>(all: &[Element<'_>], tag: u8, read: fn(&[u8]) -> Option<Value<'a>>) -> Option<Value<'a>> {
    with_tag(all, tag).map(|name| read(name.content)).collect::<Option<Vec<_>>>().map(list_or_null)
}

pub fn of_request<'a>(all: Element<'_>) -> Option<Fields<'a>> {
    let extensions = read(all)?;
    let alternatives = match extensions.iter().find(|extension| extension.id == [2, 5, 29, 17]) {
        Some(extension) => Element::read(extension.value)?.children()?,
        None => Vec::new(),
    };
    let listed = extensions.iter().map(|Extension { id, is_critical, value }| {
        Value::map([("Id", arcs(id)), ("Critical", Value::Bool(*is_critical)), ("Value", bytes(value))])
    });
    Some(vec![
        ("Extensions", list_or_null(listed)),
        ("DNSNames", texts(&alternatives, DNS)),
        ("EmailAddresses", texts(&alternatives, EMAIL)),
        ("IPAddresses", each(&alternatives, IP, names::address)?),
        ("URIs", each(&alternatives, URI, names::url)?),
    ])
}

pub fn of_certificate<'a>(all: Element<'_>) -> Option<Fields<'a>> {
    let mut fields = of_request(all)?;
    for (names, absent) in
        [(NULL_IF_ABSENT, Value::Null), (FALSE_IF_ABSENT, false.into()), (ZERO_IF_ABSENT, 0.0.into())]
    {
        fields.extend(names.split(' ').map(|name| (name, absent.clone())));
    }
    let mut unhandled = Vec::new();
    for extension in read(all)? {
        match extension.id[..] {
            [2, 5, 29, 17] => {}
            [2, 5, 29, arc @ (14 | 15 | 19 | 30..=33 | 35..=37 | 54)] => {
                standard(arc, Element::read(extension.value)?, &mut fields)?;
                fields.extend((arc == 30).then_some(("PermittedDNSDomainsCritical", extension.is_critical.into())));
            }
            [1, 3, 6, 1, 5, 5, 7, 1, 1] => authority_access(Element::read(extension.value)?, &mut fields)?,
            _ => unhandled.extend(extension.is_critical.then(|| arcs(&extension.id))),
        }
    }
    fields.push(("UnhandledCriticalExtensions", list_or_null(unhandled)));
    Some(fields)
}

/// The extension 2.5.29.`arc`.
fn standard(arc: u64, value: Element<'_>, fields: &mut Fields<'_>) -> Option<()> {
    let mut count = |name, zero, number: Option<f64>| {
        fields.extend(number.into_iter().flat_map(|number| [(name, number.into()), (zero, (number == 0.0).into())]));
    };
    match arc {
        14 => fields.push(("SubjectKeyId", bytes(value.tagged(OCTETS)?))),
        15 => {
            let usage =
                value.bits()?.iter().take(2).rev().fold(0, |sum, byte| sum << 8 | u32::from(byte.reverse_bits()));
            fields.push(("KeyUsage", f64::from(usage & 0x1ff).into()));
        }
        19 => {
            count("MaxPathLen", "MaxPathLenZero", value.child(INTEGER).and_then(Element::number).or(Some(-1.0)));
            fields.extend([("BasicConstraintsValid", true.into()), ("IsCA", is_set(value).into())]);
        }
        30 => {
            let permitted =
                ["PermittedDNSDomains", "PermittedEmailAddresses", "PermittedURIDomains", "PermittedIPRanges"];
            let excluded = ["ExcludedDNSDomains", "ExcludedEmailAddresses", "ExcludedURIDomains", "ExcludedIPRanges"];
            for (tag, [dns, email, uri, ip]) in [(0xa0, permitted), (0xa1, excluded)] {
                let bases = first_children(value.child(tag).unwrap_or_default())?;
                fields.extend([(dns, DNS), (email, EMAIL), (uri, URI)].map(|(name, tag)| (name, texts(&bases, tag))));
                fields.push((ip, each(&bases, IP, network)?));
            }
        }
        31 => {
            let full_names =
                value.children()?.into_iter().filter_map(|point| point.child(0xa0)?.child(0xa0)?.children());
            fields.push(("CRLDistributionPoints", texts(&full_names.flatten().collect::<Vec<_>>(), URI)));
        }
        32 => {
            let ids = first_children(value)?.into_iter().map(Element::oid).collect::<Option<Vec<_>>>()?;
            fields.push(("PolicyIdentifiers", list_or_null(ids.iter().map(|id| arcs(id)))));
            fields.push(("Policies", list_or_null(ids.iter().map(|id| dotted(id)))));
        }
        33 => {
            let mapping = |pair: Element<'_>| {
                let [issuer, subject] = pair.children()?[..] else { return None };
                Some(Value::map([
                    ("IssuerDomainPolicy", dotted(&issuer.oid()?)),
                    ("SubjectDomainPolicy", dotted(&subject.oid()?)),
                ]))
            };
            fields.push((
                "PolicyMappings",
                list_or_null(value.children()?.into_iter().map(mapping).collect::<Option<Vec<_>>>()?),
            ));
        }
        35 => fields.extend(value.child(0x80).map(|id| ("AuthorityKeyId", bytes(id.content)))),
        36 => {
            count("RequireExplicitPolicy", "RequireExplicitPolicyZero", value.child(0x80).and_then(Element::number));
            count("InhibitPolicyMapping", "InhibitPolicyMappingZero", value.child(0x81).and_then(Element::number));
        }
        37 => {
            let ids = value.children()?.into_iter().map(Element::oid).collect::<Option<Vec<_>>>()?;
            let (known, unknown) =
                (ids.iter().filter_map(|id| purpose(id)), ids.iter().filter(|id| purpose(id).is_none()));
            fields.push(("ExtKeyUsage", list_or_null(known.map(|number| Value::Number(number as f64)))));
            fields.push(("UnknownExtKeyUsage", list_or_null(unknown.map(|id| arcs(id)))));
        }
        _ => count("InhibitAnyPolicy", "InhibitAnyPolicyZero", value.number()),
    }
    Some(())
}

fn first_children(list: Element<'_>) -> Option<Vec<Element<'_>>> {
    list.children()?.into_iter().map(|item| Element::read(item.content)).collect()
}

fn network<'a>(both: &[u8]) -> Option<Value<'a>> {
    let (address, mask) = both.split_at(both.len() / 2);
    Some(Value::map([("IP", names::address(address)?), ("Mask", bytes(mask))]))
}

/// Go's number for an extended key usage.
fn purpose(id: &[u64]) -> Option<u64> {
    Some(match id {
        [2, 5, 29, 37, 0] => 0,
        [1, 3, 6, 1, 5, 5, 7, 3, number @ 1..=9] => *number,
        [1, 3, 6, 1, 4, 1, 311, 10, 3, 3] => 10,
        [2, 16, 840, 1, 113_730, 4, 1] => 11,
        [1, 3, 6, 1, 4, 1, 311, 2, 1, 22] => 12,
        [1, 3, 6, 1, 4, 1, 311, 61, 1, 1] => 13,
        _ => return None,
    })
}

fn authority_access(value: Element<'_>, fields: &mut Fields<'_>) -> Option<()> {
    for (name, method) in [("OCSPServer", 1), ("IssuingCertificateURL", 2)] {
        let mut places = Vec::new();
        for access in value.children()? {
            let [id, place] = access.children()?[..] else { return None };
            places.extend((id.oid()? == [1, 3, 6, 1, 5, 5, 7, 48, method]).then_some(place));
        }
        fields.push((name, texts(&places, URI)));
    }
    Some(())
}
