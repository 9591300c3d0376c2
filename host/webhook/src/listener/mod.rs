//! Accepts connections, until it is time to stop.

mod connection;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio_rustls::TlsAcceptor;

use crate::unread::UnreadResponses;

const MAX_CONNECTIONS: u32 = 4096;
/// With fewer places than this left, quiet connections make room.
const CROWDED_BELOW: usize = MAX_CONNECTIONS as usize / 4;
const CROWDED_TICK: Duration = Duration::from_millis(500);
/// Out of file descriptors, `accept` fails again at once.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// No API server waits longer for a review.
const DRAIN_TIMEOUT: Duration = crate::timeout::LONGEST;

/// How far the server is on its way out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    Serving,
    /// Still answering, but no longer ready, and asking clients to connect elsewhere.
    Leaving,
    /// Finishing the requests that it has.
    Draining,
}

/// What all connections share.
pub(crate) struct Listener {
    pub tls: TlsAcceptor,
    pub routes: Router,
    pub stage: watch::Receiver<Stage>,
    pub unread: UnreadResponses,
    places: Arc<Semaphore>,
    accept_failing: AtomicBool,
}

impl Listener {
    pub fn new(tls: TlsAcceptor, routes: Router, stage: watch::Receiver<Stage>) -> Arc<Self> {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
        Arc::new(Self {
            tls,
            routes,
            stage,
            unread: UnreadResponses::default(),
            places,
            accept_failing: AtomicBool::new(false),
        })
    }

    /// Runs until it is dropped, which closes the socket and leaves the connections open.
    pub async fn accept(self: Arc<Self>, socket: TcpListener) {
        while let Ok(place) = self.places.clone().acquire_owned().await {
            let accepted = socket.accept().await;
            let was_failing = self.accept_failing.swap(accepted.is_err(), Ordering::Relaxed);
            match accepted {
                Ok((stream, peer)) => {
                    let listener = self.clone();
                    tokio::spawn(async move {
                        connection::serve(stream, peer, &listener).await;
                        drop(place);
                    });
                }
                Err(error) => {
                    if !was_failing {
                        tracing::warn!("cannot accept a connection: {error}");
                    }
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            }
        }
    }

    /// Waits for every connection to end.
    pub async fn drained(&self) {
        if tokio::time::timeout(DRAIN_TIMEOUT, self.places.acquire_many(MAX_CONNECTIONS)).await.is_err() {
            tracing::warn!("closing the connections that are still open after {DRAIN_TIMEOUT:?}");
        }
    }

    /// Calls `make_room` now and then while connections are scarce. It never ends.
    pub async fn while_crowded(&self, make_room: impl Fn()) {
        loop {
            tokio::time::sleep(CROWDED_TICK).await;
            if self.is_crowded() {
                make_room();
            }
        }
    }

    pub fn is_crowded(&self) -> bool {
        self.places.available_permits() < CROWDED_BELOW || self.accept_failing.load(Ordering::Relaxed)
    }
}
