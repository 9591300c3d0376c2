//! Tells a busy connection from an idle one, and from one that is slow to send its request.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// What has happened on one connection.
#[derive(Default)]
pub(crate) struct Activity {
    begun: AtomicU64,
    answered: AtomicU64,
    /// Whether bytes have come since the last answer.
    is_receiving: AtomicBool,
}

/// A request that is being answered.
pub(crate) struct Busy(Arc<Activity>);

impl Activity {
    pub fn begin_request(self: &Arc<Self>) -> Busy {
        self.begun.fetch_add(1, Relaxed);
        Busy(self.clone())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.is_receiving.store(false, Relaxed);
        self.0.answered.fetch_add(1, Relaxed);
    }
}

/// An [`Activity`] as it looks to someone who looks now and then.
#[derive(Default)]
pub(crate) struct Quiet {
    /// At least how long it has been idle, or receiving the same request's headers.
    pub time: Duration,
    pub is_receiving: bool,
    pub has_served: bool,
    answered: u64,
}

impl Quiet {
    pub fn update(&mut self, activity: &Activity, elapsed: Duration) {
        let (begun, is_receiving) = (activity.begun.load(Relaxed), activity.is_receiving.load(Relaxed));
        let is_unchanged = begun == self.answered && is_receiving == self.is_receiving;
        let time = if is_unchanged { self.time + elapsed } else { Duration::ZERO };
        *self = Self { time, is_receiving, has_served: begun > 0, answered: activity.answered.load(Relaxed) };
    }
}

/// A stream that notes when bytes come.
pub(crate) struct Watched<S> {
    stream: S,
    activity: Arc<Activity>,
}

impl<S> Watched<S> {
    pub fn new(stream: S, activity: &Arc<Activity>) -> Self {
        Self { stream, activity: activity.clone() }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_read(cx, buf);
        if poll.is_ready() {
            self.activity.is_receiving.store(true, Relaxed);
        }
        poll
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_time_without_a_request_counts_as_quiet() {
        let (activity, mut quiet) = (Arc::new(Activity::default()), Quiet::default());
        let mut after_two_seconds = || {
            (0..2).for_each(|_| quiet.update(&activity, Duration::from_secs(1)));
            (quiet.time.as_secs(), quiet.is_receiving)
        };
        assert_eq!(after_two_seconds(), (2, false));
        activity.is_receiving.store(true, Relaxed);
        assert_eq!(after_two_seconds(), (1, true));
        assert_eq!(after_two_seconds(), (3, true));
        let busy = activity.begin_request();
        assert_eq!(after_two_seconds(), (0, true));
        drop(busy);
        assert_eq!(after_two_seconds(), (1, false));
    }
}
