//! Where records are written.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub enum Destination {
    Stdout,
    File(PathBuf),
}

pub(super) struct Sink {
    destination: Destination,
    /// With its device and inode.
    file: Option<(File, (u64, u64))>,
    /// Whether the last write may have left half a line.
    is_torn: bool,
}

impl Sink {
    pub fn open(destination: Destination) -> io::Result<Self> {
        // Opening a named pipe waits for its reader, so that is left to the first write.
        let is_pipe = |path: &Path| fs::metadata(path).is_ok_and(|found| found.file_type().is_fifo());
        let file = match &destination {
            Destination::File(path) if !is_pipe(path) => Some(append_to(path)?),
            _ => None,
        };
        Ok(Self { destination, file, is_torn: false })
    }

    pub fn write(&mut self, lines: &str) -> io::Result<()> {
        let result = if self.is_torn { self.write_all(&format!("\n{lines}")) } else { self.write_all(lines) };
        self.is_torn = result.is_err();
        result
    }

    fn write_all(&mut self, text: &str) -> io::Result<()> {
        let Destination::File(path) = &self.destination else { return io::stdout().write_all(text.as_bytes()) };
        // After a rotation, the path names another file or none.
        let named = fs::metadata(path).ok().map(|found| identity(&found));
        let still_named = self.file.take().filter(|(_, open)| Some(*open) == named);
        let (file, _) = self.file.insert(still_named.map_or_else(|| append_to(path), Ok)?);
        file.write_all(text.as_bytes())
    }
}

fn append_to(path: &Path) -> io::Result<(File, (u64, u64))> {
    let file = OpenOptions::new().append(true).create(true).mode(0o600).open(path)?;
    let identity = identity(&file.metadata()?);
    Ok((file, identity))
}

fn identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}
