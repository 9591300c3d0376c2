//! Kubernetes' named formats, and the text that fits each.

use super::{Timestamp, Url};

pub struct Format {
    pub name: &'static str,
    pub fits: fn(&str) -> bool,
}

pub static FORMATS: [Format; 13] = [
    Format { name: "dns1123Label", fits: is_label },
    Format { name: "dns1123Subdomain", fits: is_subdomain },
    Format { name: "dns1035Label", fits: is_strict_label },
    Format { name: "dns1123LabelPrefix", fits: |text| is_label(&completed(text)) },
    Format { name: "dns1123SubdomainPrefix", fits: |text| is_subdomain(&completed(text)) },
    Format { name: "dns1035LabelPrefix", fits: |text| is_strict_label(&completed(text)) },
    Format { name: "qualifiedName", fits: is_qualified },
    Format { name: "labelValue", fits: |text| text.is_empty() || is_word(text) },
    Format { name: "uri", fits: |text| Url::parse(text).is_some() },
    Format { name: "uuid", fits: is_uuid },
    Format { name: "byte", fits: is_base64 },
    Format { name: "date", fits: |text| Timestamp::parse(&format!("{text}T00:00:00Z")).is_some() },
    Format { name: "datetime", fits: is_date_and_time },
];

fn is_date_and_time(text: &str) -> bool {
    text.as_bytes().get(13) == Some(&b':') && Timestamp::parse(&text.to_ascii_uppercase()).is_some()
}

/// Letters and digits, with `inner` too between its ends.
fn is_made_of(text: &str, inner: &[char]) -> bool {
    !text.is_empty()
        && text.trim_matches(inner) == text
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || inner.contains(&letter))
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253 && !text.contains(char::is_uppercase) && text.split('.').all(|label| is_made_of(label, &['-']))
}

fn is_label(text: &str) -> bool {
    text.len() <= 63 && !text.contains('.') && is_subdomain(text)
}

fn is_strict_label(text: &str) -> bool {
    is_label(text) && text.starts_with(char::is_alphabetic)
}

/// A prefix may end in a dash, as something is to follow it.
fn completed(text: &str) -> String {
    text.strip_suffix('-').filter(|rest| !rest.is_empty()).map_or_else(|| text.into(), |rest| format!("{rest}a"))
}

fn is_word(text: &str) -> bool {
    text.len() <= 63 && is_made_of(text, &['-', '_', '.'])
}

fn is_qualified(text: &str) -> bool {
    text.split_once('/').map_or_else(|| is_word(text), |(prefix, name)| is_subdomain(prefix) && is_word(name))
}

fn is_uuid(text: &str) -> bool {
    let rest = [8, 4, 4, 4, 12].into_iter().try_fold(text, |rest, length| {
        let rest = rest.strip_prefix('-').filter(|_| length != 8).unwrap_or(rest);
        let (digits, rest) = rest.split_at_checked(length)?;
        digits.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(rest)
    });
    rest == Some("")
}

fn is_base64(text: &str) -> bool {
    let digits = text.trim_end_matches('=');
    !digits.is_empty()
        && text.len().is_multiple_of(4)
        && text.len() - digits.len() <= 2
        && digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
}
