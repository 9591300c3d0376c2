//! Puts a guest's memory back page by page, by asking the kernel which pages may have been written.
//!
//! A memory is a private mapping of the module's data, or of nothing. Only a page that the process has a copy of can
//! differ from that, no matter whether the guest or the host wrote to it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use rustix::param::page_size;

use crate::pool::release;

/// To put more back after each evaluation would take about as long as to make an instance.
const MAX_SAVED_BYTES: usize = 12 << 20;
/// Of the pages that only evaluations write, this much is overwritten in place. The others go back to the kernel each
/// time, so one large request does not slow down all that follow.
const MAX_RESIDENT_BYTES: usize = 2 << 20;

/// Bits of an entry in the page map.
const PRESENT_OR_SWAPPED: u64 = 0b11 << 62;
const FILE_BACKED: u64 = 1 << 61;

/// None where the kernel has no page map, or one that misses a write.
static PAGE_MAP: LazyLock<Option<File>> = LazyLock::new(|| {
    let page_map = open_page_map();
    if page_map.is_none() {
        tracing::warn!("cannot use /proc/self/pagemap, so Python and JavaScript policies will be slower");
    }
    page_map
});

fn open_page_map() -> Option<File> {
    let (file, written) = (File::open("/proc/self/pagemap").ok()?, vec![1_u8; 2 * page_size()]);
    let page = &std::hint::black_box(&written)[written.as_ptr().align_offset(page_size())..][..page_size()];
    (private_pages(&file, page).ok()? == [0]).then_some(file)
}

/// The offsets in `memory` of the pages that the process has a copy of, in order.
fn private_pages(page_map: &File, memory: &[u8]) -> io::Result<Vec<usize>> {
    let (page, entry) = (page_size(), size_of::<u64>());
    let mut entries = vec![0; memory.len() / page * entry];
    page_map.read_exact_at(&mut entries, (memory.as_ptr().addr() / page * entry) as u64)?;
    let is_private = |entry: u64| entry & PRESENT_OR_SWAPPED != 0 && entry & FILE_BACKED == 0;
    let offsets = (0..).step_by(page).zip(entries.as_chunks().0);
    Ok(offsets.filter(|(_, entry)| is_private(u64::from_ne_bytes(**entry))).map(|(offset, _)| offset).collect())
}

/// What a memory held, as far as its mapping does not say so.
pub struct SavedPages {
    page_map: &'static File,
    pages: BTreeMap<usize, Box<[u8]>>,
    /// How many more pages may stay resident.
    room: usize,
}

impl SavedPages {
    pub fn of(memory: &[u8]) -> io::Result<Self> {
        let page_map = PAGE_MAP.as_ref().ok_or_else(|| io::Error::other("/proc/self/pagemap is not available"))?;
        let (private, page) = (private_pages(page_map, memory)?, page_size());
        if private.len() * page > MAX_SAVED_BYTES {
            return Err(io::Error::other("it has written to much of its memory"));
        }
        let pages = private.into_iter().map(|offset| (offset, memory[offset..][..page].into())).collect();
        Ok(Self { page_map, pages, room: MAX_RESIDENT_BYTES / page })
    }

    /// Both the copies and the pages that they are written to.
    pub fn resident_bytes(&self) -> usize {
        2 * self.pages.len() * page_size()
    }

    /// `memory` must be the one that was saved. After an error it holds anything.
    pub fn restore(&mut self, memory: &mut [u8]) -> io::Result<()> {
        let (mut unsaved, page) = (private_pages(self.page_map, memory)?, page_size());
        unsaved.retain(|offset| !self.pages.contains_key(offset));
        for run in unsaved.chunk_by(|one, next| one + page == *next) {
            release(&mut memory[run[0]..][..run.len() * page])?;
        }
        // The next evaluation will likely write to these too, and a copy is far cheaper than a page fault.
        for offset in unsaved.into_iter().take(self.room) {
            self.pages.insert(offset, memory[offset..][..page].into());
            self.room -= 1;
        }
        for (offset, saved) in &self.pages {
            memory[*offset..][..page].copy_from_slice(saved);
        }
        Ok(())
    }
}
