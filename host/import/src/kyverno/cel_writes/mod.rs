//! Kyverno's CEL policies that write to the cluster.

mod deleting;
mod existing;
mod generating;
mod kinds;
mod template;
mod triggers;

pub use self::deleting::convert as deleting;
pub use self::existing::{also_mutates_requests, convert as mutate_existing};
pub use self::generating::convert as generating;
pub use self::triggers::check_no_requester;
