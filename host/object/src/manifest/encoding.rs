//! Bytes to text.

use std::borrow::Cow;

use super::{Cause, Fault, MAX_FILE_BYTES};

/// The text of a file, with every line ended by a line feed alone. A byte order mark stays, as U+FEFF.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Cause::FileTooLarge.into());
    }
    // Without a mark, the zero half of the first character gives UTF-16 away.
    let mut text = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => return Err(Cause::Encoding("UTF-8 or UTF-16").into()),
        [0xff, 0xfe, ..] | [1..=0xff, 0, ..] => utf16(bytes, u16::from_le_bytes)?.into(),
        [0xfe, 0xff, ..] | [0, 1..=0xff, ..] => utf16(bytes, u16::from_be_bytes)?.into(),
        _ => Cow::from(
            str::from_utf8(bytes)
                .map_err(|error| Cause::Encoding("UTF-8").at(1 + line_breaks(&bytes[..error.valid_up_to()])))?,
        ),
    };
    for ending in ["\r\n", "\r"] {
        if text.contains(ending) {
            text = text.replace(ending, "\n").into();
        }
    }
    if !text.ends_with('\n') {
        let text = text.to_mut();
        text.reserve_exact(1);
        text.push('\n');
    }
    Ok(text)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Fault> {
    let broken = |before: &str| Cause::Encoding("UTF-16").at(1 + line_breaks(before.as_bytes()));
    let (pairs, odd) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().copied().map(unit)) {
        text.push(character.map_err(|_| broken(&text))?);
    }
    if odd.is_empty() { Ok(text) } else { Err(broken(&text)) }
}

pub fn line_breaks(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}
