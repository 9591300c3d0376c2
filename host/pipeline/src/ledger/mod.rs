//! What the pipeline needs of the place where replicas share their writes.

mod write;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;

pub use write::Write;
pub(crate) use write::leaves_alone;

/// The API server gives up on a write 34 seconds after it came.
pub const HELD_FOR: Duration = Duration::from_secs(35);

/// A write that is in the ledger, and that the watch does not show yet.
#[derive(Clone)]
pub struct Assumed {
    pub id: u64,
    pub write: Arc<Write>,
    /// When this replica learned of it.
    pub since: Instant,
}

/// The assumed writes of one kind.
///
/// Once [`Self::read`] or [`Self::enter`] has answered, lookups show every write that has left the ledger by being
/// stored. Their errors say why that could not be had by `deadline`.
pub trait Ledger: Send + Sync {
    /// That in which lookups give the kind.
    fn api_version(&self) -> String;

    fn is_namespaced(&self) -> bool;

    /// As last heard. It makes no call.
    fn known(&self) -> Vec<Assumed>;

    fn read(&self, deadline: Instant) -> BoxFuture<'_, Result<Vec<Assumed>, String>>;

    /// Adds a write, and gives those that came before it.
    fn enter(&self, id: u64, write: Arc<Write>, deadline: Instant) -> BoxFuture<'_, Result<Vec<Assumed>, String>>;

    /// Takes out a write that was not allowed after all. It does not wait.
    fn withdraw(&self, id: u64);

    /// An id that no other write has.
    fn new_id(&self) -> u64;
}
