//! The scalars that the API server decodes, each as strictly as it does.

use stile_values::{Kind, Node, Quantity};

use super::shape::Scalar;

impl Scalar {
    /// Whether `value` fits; none if it is not even of the right JSON type.
    pub(super) fn accepts(self, value: Node<'_>) -> Option<bool> {
        let is_quantity = |text: &str| text.parse::<Quantity>().is_ok();
        Some(match (self, value.kind()) {
            (Self::Bool, Kind::Bool) | (Self::Number, Kind::Number) => true,
            (Self::String | Self::Int32OrString | Self::Int64OrString, Kind::String) => true,
            (Self::Int32 | Self::Int32OrString, Kind::Number) => value.number_text()?.parse::<i32>().is_ok(),
            (Self::Int64 | Self::Int64OrString | Self::IntOrQuantity, Kind::Number) => value.as_i64().is_some(),
            (Self::Quantity, Kind::Number) => is_quantity(value.number_text()?),
            (Self::Quantity | Self::IntOrQuantity, Kind::String) => is_quantity(value.as_str()?),
            (Self::Time, Kind::String) => time_decimals(value.as_str()?).is_some(),
            (Self::MicroTime, Kind::String) => time_decimals(value.as_str()?) == Some(6),
            (Self::Base64, Kind::String) => is_base64(value.as_str()?),
            _ => return None,
        })
    }

    pub(super) fn noun(self) -> &'static str {
        match self {
            Self::Bool => "a boolean",
            Self::Int32 => "a 32-bit integer",
            Self::Int64 => "a 64-bit integer",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Int32OrString => "a 32-bit integer or a string",
            Self::Int64OrString => "an integer or a string",
            Self::Quantity => "a quantity such as 500m or 1.5Gi",
            Self::IntOrQuantity => "an integer or a quoted quantity such as \"500m\" or \"1.5Gi\"",
            Self::Time => "a time such as 2030-01-31T12:00:00Z",
            Self::MicroTime => "a time with six decimals, such as 2030-01-31T12:00:00.000000Z",
            Self::Base64 => "a base64 string",
        }
    }
}

/// How many decimals the seconds of an RFC 3339 time have; none for any other text.
fn time_decimals(text: &str) -> Option<usize> {
    const LOCAL: &str = "0000-00-00T00:00:00";
    let (local, rest) = text.split_at_checked(LOCAL.len())?;
    let decimals = rest.strip_prefix('.').map_or(0, |rest| rest.bytes().take_while(u8::is_ascii_digit).count());
    let zone = if decimals == 0 { rest } else { &rest[1 + decimals..] };
    let is_offset = |offset: &str| looks_like(offset, "00:00") && &offset[..2] < "24" && &offset[3..] < "60";
    let is_zone = zone == "Z" || zone.strip_prefix(['+', '-']).is_some_and(is_offset);
    // jiff reads a leap second, and Go does not.
    let exists = || !local.ends_with("60") && local.parse::<jiff::civil::DateTime>().is_ok();
    (is_zone && looks_like(local, LOCAL) && exists()).then_some(decimals)
}

/// In `layout`, 0 stands for any digit.
fn looks_like(text: &str, layout: &str) -> bool {
    let fits = |(byte, wanted): (u8, u8)| byte == wanted || (wanted == b'0' && byte.is_ascii_digit());
    text.len() == layout.len() && text.bytes().zip(layout.bytes()).all(fits)
}

/// Padded, in the standard alphabet, with line breaks anywhere.
fn is_base64(text: &str) -> bool {
    let (mut digits, mut padding) = (0, 0);
    for byte in text.bytes() {
        match byte {
            b'A'..=b'Z' | b'a'..=b'z' | b'0'..=b'9' | b'+' | b'/' if padding == 0 => digits += 1,
            b'=' => padding += 1,
            b'\r' | b'\n' => {}
            _ => return false,
        }
    }
    padding <= 2 && (digits + padding) % 4 == 0
}
