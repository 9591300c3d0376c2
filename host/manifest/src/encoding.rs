//! A file as the parsers need it.

use std::borrow::Cow;

use stile_object::{NotText, decode_text};

use super::{Cause, Fault, MAX_FILE_BYTES};

/// The text of a file, with every line ended by a line feed alone.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Fault> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Cause::FileTooLarge.into());
    }
    let mut text = decode_text(bytes).map_err(|NotText { encoding, line }| Cause::Encoding(encoding).at(line))?;
    if !text.ends_with('\n') {
        let text = text.to_mut();
        text.reserve_exact(1);
        text.push('\n');
    }
    Ok(text)
}

pub fn line_breaks(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}
