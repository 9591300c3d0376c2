//! Reads the body of a request, within the limits.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;
use stile_values::MAX_REVIEW_BYTES;

use crate::capacity::Share;
use crate::refusal::Refusal;

/// The most that is set aside on a client's word alone.
const MAX_PREALLOCATED_BYTES: usize = 4 << 20;
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) async fn read(body: &mut Body, share: &mut Share<'_>) -> Result<Bytes, Refusal> {
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if announced > MAX_REVIEW_BYTES {
        return Err(Refusal::TooLarge);
    }
    let mut whole = Vec::new();
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame.map_err(|_| Refusal::BrokenBody)?.into_data() else { continue };
        let size = whole.len() + chunk.len();
        if size > MAX_REVIEW_BYTES {
            return Err(Refusal::TooLarge);
        }
        share.grow_to(size)?;
        if whole.is_empty() {
            // Most reviews come in one piece, which needs no copy.
            if body.is_end_stream() {
                return Ok(chunk);
            }
            whole.reserve_exact(announced.min(MAX_PREALLOCATED_BYTES));
        }
        whole.extend_from_slice(&chunk);
    }
    Ok(whole.into())
}

/// Throws away the rest of a refused body, behind the answer. To close on a client that is still sending would reset
/// the connection before it read why, and cost a new handshake just when the server is busiest.
pub(crate) fn discard(mut body: Body) {
    if !body.is_end_stream() {
        let read_all = async move { while let Some(Ok(_)) = body.frame().await {} };
        tokio::spawn(tokio::time::timeout(DISCARD_TIMEOUT, read_all));
    }
}
