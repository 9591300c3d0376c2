//! The scalars that Kubernetes spells in one way, however they were written.

use jiff::Timestamp;
use stile_values::{Builder, Node, Quantity};

use crate::schema::Scalar;

const NANOS_PER_MILLI: u128 = 1_000_000;

pub(super) fn write(of: Scalar, node: Node<'_>, out: &mut Builder) {
    match (of, node.as_str()) {
        (Scalar::Quantity, _) => write_quantity(node, false, out),
        (Scalar::Bool, _) if node.is_null() => out.bool(false),
        (Scalar::String, _) if node.is_null() => out.string(""),
        (Scalar::Int32 | Scalar::Int64 | Scalar::Number | Scalar::Int32OrString, _) if node.is_null() => {
            out.number("0")
        }
        (Scalar::Base64, Some(text)) => out.string(&text.replace(['\r', '\n'], "")),
        (Scalar::Time | Scalar::MicroTime, Some(text)) => match text.parse::<Timestamp>() {
            Ok(time) if matches!(of, Scalar::Time) => out.string(&format!("{time:.0}")),
            Ok(time) => out.string(&format!("{time:.6}")),
            Err(_) => out.node(node),
        },
        _ => out.node(node),
    }
}

pub(super) fn write_quantity(node: Node<'_>, in_thousandths: bool, out: &mut Builder) {
    let written = if node.is_null() { Some("0") } else { node.as_str().or(node.number_text()) };
    match written.and_then(|text| canonical(text.trim_ascii(), in_thousandths)) {
        Some(text) => out.string(&text),
        None => out.node(node),
    }
}

pub(super) fn quantity(node: Node<'_>) -> Option<Quantity> {
    node.as_str().or(node.number_text())?.parse().ok()
}

fn canonical(text: &str, in_thousandths: bool) -> Option<String> {
    let mut value: Quantity = text.parse().ok()?;
    let (number, suffix) = text.split_at(text.find(|next: char| next.is_ascii_alphabetic()).unwrap_or(text.len()));
    let exponent = suffix.strip_prefix(['e', 'E']).and_then(|digits| digits.parse::<i64>().ok());
    if in_thousandths && !value.nanos().unsigned_abs().is_multiple_of(NANOS_PER_MILLI) {
        let sign = if value.nanos() < 0 { "-" } else { "" };
        value = format!("{sign}{}m", value.nanos().unsigned_abs().div_ceil(NANOS_PER_MILLI)).parse().ok()?;
    } else if !suffix.ends_with('i') && looks_canonical(number, exponent.unwrap_or(0)) && value.nanos().abs() >= 1000 {
        return Some(text.to_owned());
    }
    if exponent.is_none() || value == Quantity::ZERO {
        return Some(value.to_string());
    }
    let (mut digits, mut power) = (value.nanos(), -9);
    while digits % 1000 == 0 {
        (digits, power) = (digits / 1000, power + 3);
    }
    Some(if power == 0 { digits.to_string() } else { format!("{digits}e{power}") })
}

/// Kubernetes keeps the text of a decimal that passes this test, such as `1.250`, although it is not canonical.
fn looks_canonical(number: &str, exponent: i64) -> bool {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let whole = whole.trim_start_matches(['+', '-', '0']);
    let digits = [whole, fraction].concat();
    !whole.is_empty() && digits.len() <= 18 && !digits.ends_with("000") && (exponent - fraction.len() as i64) % 3 == 0
}
