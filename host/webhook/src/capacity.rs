//! How much work the server takes on at once. It refuses the rest, and never queues it.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::refusal::Refusal;

pub(crate) const MAX_REVIEWS: usize = 512;
pub(crate) const MAX_BUFFERED_BYTES: usize = 128 << 20;

/// A review above this size leaves a quarter of the bytes to smaller ones.
const LARGE_REVIEW_BYTES: usize = 256 << 10;
/// What a request is charged before its body comes, so that those which never send one are bounded too.
const LEAST_CHARGE_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Capacity {
    reviews: AtomicUsize,
    bytes: AtomicUsize,
}

/// One request's share, given back on drop.
pub(crate) struct Share<'a> {
    capacity: &'a Capacity,
    bytes: usize,
    is_judged: bool,
}

impl Capacity {
    /// A share for a request whose body is still to come.
    pub fn enter(&self) -> Result<Share<'_>, Refusal> {
        if self.reviews() >= MAX_REVIEWS {
            return Err(Refusal::TooManyReviews);
        }
        let mut share = Share { capacity: self, bytes: 0, is_judged: false };
        share.grow_to(LEAST_CHARGE_BYTES)?;
        Ok(share)
    }

    /// How many reviews are being judged.
    pub fn reviews(&self) -> usize {
        self.reviews.load(Ordering::Relaxed)
    }
}

impl Share<'_> {
    /// Bytes are charged as they come, so that a client holds nothing by announcing a large body.
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Refusal> {
        if bytes > self.bytes {
            let limit = if bytes > LARGE_REVIEW_BYTES { MAX_BUFFERED_BYTES / 4 * 3 } else { MAX_BUFFERED_BYTES };
            take(&self.capacity.bytes, bytes - self.bytes, limit).ok_or(Refusal::TooManyBytes)?;
            self.bytes = bytes;
        }
        Ok(())
    }

    /// A review counts only once it is whole, so that slow clients cannot take all the places.
    pub fn start_judging(&mut self) -> Result<(), Refusal> {
        take(&self.capacity.reviews, 1, MAX_REVIEWS).ok_or(Refusal::TooManyReviews)?;
        self.is_judged = true;
        Ok(())
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.capacity.bytes.fetch_sub(self.bytes, Ordering::Relaxed);
        self.capacity.reviews.fetch_sub(usize::from(self.is_judged), Ordering::Relaxed);
    }
}

fn take(used: &AtomicUsize, amount: usize, limit: usize) -> Option<usize> {
    let add = |used: usize| Some(used + amount).filter(|&total| total <= limit);
    used.try_update(Ordering::Relaxed, Ordering::Relaxed, add).ok()
}

#[cfg(test)]
mod tests {
    use stile_values::MAX_REVIEW_BYTES;

    use super::*;

    #[test]
    fn reviews_past_the_limit_are_refused_until_one_ends() {
        let capacity = Capacity::default();
        let mut shares: Vec<_> = (0..=MAX_REVIEWS).map(|_| capacity.enter().unwrap()).collect();
        let mut last = shares.pop().unwrap();
        shares.iter_mut().for_each(|share| share.start_judging().unwrap());
        assert!(matches!(capacity.enter(), Err(Refusal::TooManyReviews)));
        assert!(matches!(last.start_judging(), Err(Refusal::TooManyReviews)));
        shares.pop();
        assert!(last.start_judging().is_ok());
        drop((shares, last));
        assert_eq!((capacity.reviews(), capacity.bytes.load(Ordering::Relaxed)), (0, 0));
    }

    #[test]
    fn large_reviews_leave_room_for_small_ones() {
        let capacity = Capacity::default();
        let holding = |bytes| capacity.enter().and_then(|mut share| share.grow_to(bytes).map(|()| share));
        let largest: Vec<_> = std::iter::from_fn(|| holding(MAX_REVIEW_BYTES).ok()).collect();
        assert_eq!(largest.len(), 3);
        assert!(matches!(holding(LARGE_REVIEW_BYTES + 1), Err(Refusal::TooManyBytes)));
        let small: Vec<_> = std::iter::from_fn(|| holding(LARGE_REVIEW_BYTES).ok()).collect();
        assert_eq!(small.len(), 128);
        assert!(matches!(capacity.enter(), Err(Refusal::TooManyBytes)));
    }
}
