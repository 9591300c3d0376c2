//! Reads the body of a request, within the limits.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;
use stile_values::MAX_REVIEW_BYTES;
use tokio::sync::Semaphore;

use crate::capacity::RequestPermit;
use crate::refusal::Refusal;

/// The buffer is this many times what has come, so that little is set aside on a client's word alone.
const GROWTH: usize = 4;
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DISCARDING: usize = 512;

pub(crate) async fn read(body: &mut Body, permit: &mut RequestPermit<'_>) -> Result<Bytes, Refusal> {
    let whole = tokio::select! {
        biased;
        whole = collect(body, permit) => whole?,
        () = permit.evicted() => return Err(Refusal::Stalled),
    };
    permit.arrive().map(|()| whole)
}

async fn collect(body: &mut Body, permit: &RequestPermit<'_>) -> Result<Bytes, Refusal> {
    let announced = body.size_hint().exact().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
    let longest = announced.unwrap_or(MAX_REVIEW_BYTES);
    if longest > MAX_REVIEW_BYTES {
        return Err(Refusal::TooLarge);
    }
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame.map_err(|_| Refusal::BrokenBody)?.into_data() else { continue };
        let size = whole.len() + chunk.len();
        if size > MAX_REVIEW_BYTES {
            return Err(Refusal::TooLarge);
        }
        // Most reviews come in one piece, which needs no copy.
        if whole.is_empty() && body.is_end_stream() {
            return permit.grow_to(size).map(|()| chunk);
        }
        if size > whole.capacity() {
            let capacity = (size * GROWTH).min(longest).max(size);
            permit.grow_to(capacity)?;
            whole.reserve_exact(capacity - whole.len());
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.into())
}

/// Throws away the rest of a refused body, behind the answer. To close on a client that is still sending would reset
/// the connection before it read why, and cost a new handshake just when the server is busiest.
pub(crate) fn discard(mut body: Body) {
    static PLACES: Semaphore = Semaphore::const_new(MAX_DISCARDING);
    if !body.is_end_stream()
        && let Ok(place) = PLACES.try_acquire()
    {
        let read_all = async move {
            while let Some(Ok(_)) = body.frame().await {}
            drop(place);
        };
        tokio::spawn(tokio::time::timeout(DISCARD_TIMEOUT, read_all));
    }
}
