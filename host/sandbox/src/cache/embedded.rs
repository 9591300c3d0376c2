//! The built-ins' native code, at the end of the program's own file.
//!
//! Only the finished program can compile them without Cargo building Wasmtime a second time, and appending needs no
//! second link. After the program come the entries, an index in JSON, the index's length and [`MAGIC`].

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;

/// This is the running program even after an upgrade has replaced its file. The kernel lets nobody write to it.
const PROGRAM: &str = "/proc/self/exe";
const MAGIC: &[u8; 16] = b"stile built-ins\n";
const FOOTER_BYTES: usize = 8 + MAGIC.len();

/// By key, how far before the index an entry starts, and its length.
type Index = BTreeMap<String, (u64, usize)>;

pub(crate) struct Embedded {
    program: File,
    index: Index,
    index_at: u64,
}

impl Embedded {
    /// None if the program carries nothing, as after `cargo build` or `strip`.
    pub fn of_this_program() -> Option<Self> {
        let program = File::open(PROGRAM).ok()?;
        let footer_at = program.metadata().ok()?.len().checked_sub(FOOTER_BYTES as u64)?;
        let footer = read_at(&program, footer_at, FOOTER_BYTES)?;
        let index_bytes = u64::from_le_bytes(footer.strip_suffix(MAGIC)?.try_into().ok()?);
        let index_at = footer_at.checked_sub(index_bytes)?;
        let index = serde_json::from_slice(&read_at(&program, index_at, index_bytes.try_into().ok()?)?).ok()?;
        Some(Self { program, index, index_at })
    }

    pub fn read(&self, key: &str) -> Option<Vec<u8>> {
        let &(distance, length) = self.index.get(key)?;
        read_at(&self.program, self.index_at.checked_sub(distance)?, length)
    }

    fn entries_at(&self) -> u64 {
        self.index_at.saturating_sub(self.index.values().map(|(distance, _)| *distance).max().unwrap_or(0))
    }
}

fn read_at(file: &File, offset: u64, length: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length];
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}

/// Writes this program, with `entries` in place of any that it carries.
pub(crate) fn write_program(entries: &BTreeMap<String, Vec<u8>>, out: &mut File) -> io::Result<()> {
    let program_bytes = Embedded::of_this_program().map_or(u64::MAX, |old| old.entries_at());
    io::copy(&mut File::open(PROGRAM)?.take(program_bytes), out)?;
    let (mut index, mut distance) = (Index::new(), entries.values().map(|code| code.len() as u64).sum());
    for (key, code) in entries {
        out.write_all(code)?;
        index.insert(key.clone(), (distance, code.len()));
        distance -= code.len() as u64;
    }
    let index = serde_json::to_vec(&index)?;
    out.write_all(&[&index[..], &(index.len() as u64).to_le_bytes(), MAGIC].concat())
}
