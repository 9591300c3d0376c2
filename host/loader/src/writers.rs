//! Which files a program is still writing. One that pauses between two documents leaves a file that looks whole.

#[cfg(target_os = "linux")]
pub use linux::Writers;

/// Other systems do not say when a writer closes a file.
#[cfg(not(target_os = "linux"))]
#[derive(Default)]
pub struct Writers;

#[cfg(not(target_os = "linux"))]
impl Writers {
    pub fn watch<'a>(&mut self, _: impl Iterator<Item = &'a std::path::Path>) {}

    pub fn unclosed(&mut self) -> std::collections::HashSet<std::path::PathBuf> {
        std::collections::HashSet::new()
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::{HashMap, HashSet};
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

    #[derive(Default)]
    pub struct Writers {
        /// None before the first file, and while the system has none to spare.
        inotify: Option<OwnedFd>,
        watched: HashMap<i32, PathBuf>,
        unclosed: HashSet<PathBuf>,
    }

    impl Writers {
        /// A folder tells of a file that is made anew, and a file of a write through a link or a mount.
        pub fn watch<'a>(&mut self, files: impl Iterator<Item = &'a Path>) {
            let events = WatchFlags::MODIFY
                | WatchFlags::CLOSE_WRITE
                | WatchFlags::DELETE
                | WatchFlags::MOVED_FROM
                | WatchFlags::MOVED_TO;
            for path in files.flat_map(|file| file.ancestors().take(2)).collect::<HashSet<_>>() {
                let start = || inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
                self.inotify = self.inotify.take().or_else(start);
                let Some(inotify) = &self.inotify else { return };
                // A bare name's folder is the empty path.
                if let Ok(id) = inotify::add_watch(inotify, Path::new(".").join(path), events) {
                    self.watched.insert(id, path.to_owned());
                }
            }
        }

        /// The files that have been written to, and not closed since.
        pub fn unclosed(&mut self) -> HashSet<PathBuf> {
            let Some(inotify) = &self.inotify else { return HashSet::new() };
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = inotify::Reader::new(inotify, &mut buffer);
            while let Ok(event) = reader.next() {
                if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                    self.unclosed.clear();
                }
                let Some(mut path) = self.watched.get(&event.wd()).cloned() else { continue };
                path.extend(event.file_name().map(|name| OsStr::from_bytes(name.to_bytes())));
                if event.events().contains(ReadFlags::IGNORED) {
                    self.watched.remove(&event.wd());
                } else if event.events().contains(ReadFlags::MODIFY) {
                    self.unclosed.insert(path);
                } else {
                    self.unclosed.remove(&path);
                }
            }
            self.unclosed.clone()
        }
    }
}
