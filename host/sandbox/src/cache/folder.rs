//! A folder that nobody else can write to. It is held open, so whoever can write to a parent cannot swap it for
//! another after it was checked.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ring::rand::{SecureRandom, SystemRandom};
use rustix::fs::{AtFlags, Dir, Mode, OFlags};

const KEEP_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);
/// A longer file is damaged, and is not read to find that out.
const MAX_FILE_BYTES: u64 = 1 << 30;
const EXTENSION: &str = "cwasm";

pub(super) struct PrivateFolder {
    pub path: PathBuf,
    handle: File,
}

impl PrivateFolder {
    /// Makes it if need be, and removes the entries that have long been unused.
    pub fn open(path: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        let handle = File::from(rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?);
        ensure_private(&handle)?;
        let folder = Self { path: path.to_owned(), handle };
        // Pruning is a courtesy, and another process may be at it too.
        _ = folder.prune();
        Ok(folder)
    }

    /// An entry, which then counts as used.
    pub fn read(&self, name: &str) -> io::Result<Vec<u8>> {
        let file = self.file(&format!("{name}.{EXTENSION}"), OFlags::RDONLY)?;
        let metadata = ensure_private(&file)?;
        if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        // A read-only cache is still good for reading.
        _ = file.set_modified(SystemTime::now());
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(metadata.len()).read_to_end(&mut bytes).map(|_| bytes)
    }

    /// Readers see the entry whole or not at all.
    pub fn write(&self, name: &str, parts: &[&[u8]]) -> io::Result<()> {
        let (temporary, mut file) = self.new_file()?;
        let rename =
            |()| Ok(rustix::fs::renameat(&self.handle, &temporary, &self.handle, format!("{name}.{EXTENSION}"))?);
        parts
            .iter()
            .try_for_each(|part| file.write_all(part))
            .and_then(rename)
            .inspect_err(|_| _ = self.remove(&temporary))
    }

    pub fn unnamed_file(&self, bytes: &[u8]) -> io::Result<File> {
        let (temporary, mut file) = self.new_file()?;
        self.remove(&temporary)?;
        file.write_all(bytes).map(|()| file)
    }

    fn new_file(&self) -> io::Result<(String, File)> {
        let mut random = [0; 32];
        SystemRandom::new().fill(&mut random).map_err(|_| io::Error::other("the host has no random numbers"))?;
        let name = format!("{}.tmp", hex::encode(random));
        self.file(&name, OFlags::RDWR | OFlags::CREATE | OFlags::EXCL).map(|file| (name, file))
    }

    fn file(&self, name: &str, flags: OFlags) -> io::Result<File> {
        // Its mode may have changed since it was opened.
        ensure_private(&self.handle)?;
        // Opening a pipe would wait for a writer.
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::openat(&self.handle, name, flags, Mode::RUSR | Mode::WUSR)?.into())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        Ok(rustix::fs::unlinkat(&self.handle, name, AtFlags::empty())?)
    }

    fn prune(&self) -> io::Result<()> {
        let is_ours =
            |name: &&str| name.split_once('.').is_some_and(|(stem, _)| stem.len() == 64 && hex::decode(stem).is_ok());
        for entry in Dir::read_from(&self.handle)? {
            let entry = entry?;
            let Some(name) = entry.file_name().to_str().ok().filter(is_ours) else { continue };
            let last_use = self.file(name, OFlags::RDONLY).and_then(|file| file.metadata()?.modified());
            if last_use.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEEP_UNUSED)) {
                _ = self.remove(name);
            }
        }
        Ok(())
    }
}

/// What an access control list grants shows in the group's bits.
fn ensure_private(file: &File) -> io::Result<fs::Metadata> {
    let metadata = file.metadata()?;
    if ![0, rustix::process::geteuid().as_raw()].contains(&metadata.uid()) {
        return Err(io::Error::other("it belongs to another user, and it would hold native code"));
    }
    if metadata.mode() & 0o022 != 0 {
        return Err(io::Error::other(
            "other users can write to it, and it would hold native code; run chmod go-w on it",
        ));
    }
    Ok(metadata)
}
