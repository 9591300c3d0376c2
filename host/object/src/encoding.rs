//! Bytes to text.

use std::borrow::Cow;

/// Where bytes stop being text.
#[derive(Debug, thiserror::Error)]
#[error("line {line} is not valid {encoding}")]
pub struct NotText {
    pub encoding: &'static str,
    pub line: usize,
}

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark. The mark is left out, and each line ending becomes
/// a line feed.
pub fn decode_text(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (mut text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let valid = text.chars().take_while(|&character| character != char::REPLACEMENT_CHARACTER);
        let line = 1 + valid.filter(|&character| character == '\n').count();
        return Err(NotText { encoding: encoding.name(), line });
    }
    for ending in ["\r\n", "\r"] {
        if text.contains(ending) {
            text = text.replace(ending, "\n").into();
        }
    }
    Ok(text)
}
