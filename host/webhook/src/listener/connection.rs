//! One client connection, from the TLS handshake to its end.

use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::graceful::GracefulConnection;
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tower::ServiceExt;

use super::{Listener, Stage};
use crate::activity::{Activity, Quiet, Watched};
use crate::certificate::ALPN_HTTP2;
use crate::clients::Caller;
use crate::unread::CHUNK_BYTES;

/// For the TLS handshake, and for the headers of a request from their first byte.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// The API server closes its own idle connections after 90 s. To close first could cut off a review on its way.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// In place of both, when connections are scarce or this one has been asked to close.
const HURRIED_TIMEOUT: Duration = Duration::from_secs(2);
/// How often a connection looks at the time: far cheaper than a timer for each request.
const TICK: Duration = Duration::from_secs(1);
/// Long enough for a request that was on its way when the socket closed.
const DRAINING_TICK: Duration = Duration::from_millis(100);

/// Bounds the headers, and what an idle connection holds.
const MAX_BUFFER_BYTES: usize = 64 << 10;
const MAX_STREAMS: u32 = 250;

pub(super) async fn serve(stream: TcpStream, peer: SocketAddr, listener: &Arc<Listener>) {
    let close = Arc::new(Notify::new());
    tokio::select! {
        biased;
        () = close.notified() => tracing::warn!(%peer, "closing a connection whose client does not read its answers"),
        () = answer_requests(stream, peer, listener, &close) => {}
    }
}

async fn answer_requests(stream: TcpStream, peer: SocketAddr, listener: &Arc<Listener>, close: &Arc<Notify>) {
    _ = stream.set_nodelay(true);
    let activity = Arc::new(Activity::default());
    let handshake = tokio::select! {
        handshake = listener.tls.accept(stream) => handshake,
        () = wait_until(listener, &activity, |quiet, stage| quiet.time >= head_timeout(listener, stage)) => {
            Err(std::io::ErrorKind::TimedOut.into())
        }
    };
    let stream = match handshake {
        Ok(stream) => stream,
        Err(error) => return tracing::debug!("no TLS handshake with {peer}: {error}"),
    };
    let is_http2 = stream.get_ref().1.alpn_protocol() == Some(ALPN_HTTP2);
    let caller = stream.get_ref().1.peer_certificates().map(|chain| Arc::new(Caller::new(chain)));

    let service = service_fn(|mut request: Request<Incoming>| {
        if let Some(caller) = &caller {
            request.extensions_mut().insert(caller.clone());
        }
        let busy = activity.begin_request();
        let (listener, close) = (Arc::clone(listener), Arc::clone(close));
        async move {
            let Ok(response) = listener.routes.clone().oneshot(request).await;
            let (mut head, mut body) = response.into_parts();
            if !is_http2 && *listener.stage.borrow() != Stage::Serving {
                head.headers.insert(CONNECTION, HeaderValue::from_static("close"));
            }
            if is_http2 || body.size_hint().lower() > CHUNK_BYTES as u64 {
                body = axum::body::Body::new(listener.unread.hold(body.collect().await?.to_bytes(), close));
            }
            drop(busy);
            Ok::<_, axum::Error>(Response::from_parts(head, body))
        }
    });
    let ended = if is_http2 {
        let mut http = http2::Builder::new(TokioExecutor::new());
        http.max_concurrent_streams(MAX_STREAMS).auto_date_header(false);
        // HTTP/2 has its own, safe way to send a client elsewhere, and frames that are no part of a request.
        let leave = |quiet: &Quiet, stage| stage != Stage::Serving && quiet.has_served;
        drive(pin!(http.serve_connection(TokioIo::new(stream), service)), listener, &activity, leave).await
    } else {
        let mut http = http1::Builder::new();
        // Without vectored writes, headers and body leave as one TLS record in one system call.
        http.writev(false).max_buf_size(MAX_BUFFER_BYTES).header_read_timeout(None).auto_date_header(false);
        let stream = TokioIo::new(Watched::new(stream, &activity));
        drive(pin!(http.serve_connection(stream, service)), listener, &activity, |_, _| false).await
    };
    if let Err(error) = ended {
        tracing::debug!("the connection from {peer} failed: {error}");
    }
}

/// Serves until the client is done, or has been quiet for too long, or `leave` says so.
async fn drive<C: GracefulConnection>(
    mut connection: Pin<&mut C>,
    listener: &Listener,
    activity: &Activity,
    leave: impl Fn(&Quiet, Stage) -> bool,
) -> Result<(), C::Error> {
    let should_close = |quiet: &Quiet, stage| leave(quiet, stage) || quiet.time >= timeout(listener, quiet, stage);
    tokio::select! {
        biased;
        ended = connection.as_mut() => return ended,
        () = wait_until(listener, activity, should_close) => connection.as_mut().graceful_shutdown(),
    }
    tokio::select! {
        biased;
        ended = connection => ended,
        () = wait_until(listener, activity, |quiet, _| quiet.time >= HURRIED_TIMEOUT) => Ok(()),
    }
}

/// How long a connection may go with no request being answered.
fn timeout(listener: &Listener, quiet: &Quiet, stage: Stage) -> Duration {
    match stage {
        _ if quiet.is_receiving => head_timeout(listener, stage),
        Stage::Draining => DRAINING_TICK,
        _ if listener.is_crowded() => HURRIED_TIMEOUT,
        _ => IDLE_TIMEOUT,
    }
}

fn head_timeout(listener: &Listener, stage: Stage) -> Duration {
    if stage == Stage::Draining || listener.is_crowded() { HURRIED_TIMEOUT } else { HEAD_TIMEOUT }
}

async fn wait_until(listener: &Listener, activity: &Activity, is_over: impl Fn(&Quiet, Stage) -> bool) {
    let mut stages = listener.stage.clone();
    let mut quiet = Quiet::default();
    let mut stage = *stages.borrow_and_update();
    loop {
        let tick = if stage == Stage::Draining { DRAINING_TICK } else { TICK };
        let elapsed = tokio::select! {
            () = tokio::time::sleep(tick) => tick,
            Ok(()) = stages.changed() => Duration::ZERO,
        };
        let before = std::mem::replace(&mut stage, *stages.borrow_and_update());
        if stage != before {
            quiet.time = Duration::ZERO;
        }
        quiet.update(activity, elapsed);
        if is_over(&quiet, stage) {
            return;
        }
    }
}
