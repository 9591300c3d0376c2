//! Saving a text in place of a file, in that file's encoding.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// `text` has line feeds alone and no byte order mark. The file is never left half written.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    let permissions = fs::metadata(path)?.permissions();
    ensure!(!permissions.readonly(), "it is read-only");
    let mut new = tempfile::NamedTempFile::new_in(path.parent().context("it is in no folder")?)?;
    new.write_all(&encoded_like(&fs::read(path)?, text))?;
    new.as_file().set_permissions(permissions)?;
    new.persist(path)?;
    Ok(())
}

fn encoded_like(old: &[u8], text: &str) -> Vec<u8> {
    let encode = |text: &str| -> Vec<u8> {
        match old {
            [0xff, 0xfe, ..] => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            [0xfe, 0xff, ..] => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.into(),
        }
    };
    let count = |part: Vec<u8>| old.windows(part.len()).filter(|found| *found == part).count();
    // As most of its lines end, so that one pasted line does not change all the others.
    let ending = if count(encode("\r\n")) * 2 > count(encode("\n")) { "\r\n" } else { "\n" };
    let mark = encode("\u{feff}");
    [if old.starts_with(&mark) { mark } else { Vec::new() }, encode(&text.replace('\n', ending))].concat()
}
