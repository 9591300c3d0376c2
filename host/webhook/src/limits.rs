//! The most that the server takes on at once.

pub(crate) const MAX_REVIEWS: usize = 512;
pub(crate) const MAX_BUFFERED_BYTES: usize = 128 << 20;
