//! Bounds the responses that clients have yet to read.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use tokio::sync::Notify;

use crate::budget::{Budget, Charge, Limit};

/// Room for the patch of the largest review, in base64.
const MAX_UNREAD_BYTES: usize = 48 << 20;
/// For the stream and the task that a response keeps alive.
const LEAST_CHARGE_BYTES: usize = 4 << 10;
/// HTTP/1.1 copies each chunk to a buffer of the connection, which is bounded but not counted. So it needs no
/// count of a response that is one chunk.
pub(crate) const CHUNK_BYTES: usize = 32 << 10;

#[derive(Default)]
pub(crate) struct UnreadResponses(Budget);

impl UnreadResponses {
    /// `body`, counted until the last of it has been sent. It always fits: the connections of the oldest responses are
    /// told to `close`.
    pub fn hold(&self, body: Bytes, close: Arc<Notify>) -> Chunks {
        let bytes = body.len().max(LEAST_CHARGE_BYTES);
        let limit = Limit { bytes: MAX_UNREAD_BYTES.max(bytes), evicts_after: Duration::ZERO };
        let _charge = self.0.charge(bytes, limit, close);
        Chunks(Bytes::from_owner(Charged { body, _charge }))
    }
}

struct Charged {
    body: Bytes,
    _charge: Option<Charge>,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

pub(crate) struct Chunks(Bytes);

impl Body for Chunks {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let length = self.0.len().min(CHUNK_BYTES);
        Poll::Ready((length > 0).then(|| Ok(Frame::data(self.0.split_to(length)))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.len() as u64)
    }
}
