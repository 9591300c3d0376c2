//! Kueue's objects, and its part in the AdmissionCheck protocol for a cluster in which it does not run.

mod objects;
mod observe;
mod stand_in;

pub use objects::*;
pub use observe::{entry, events, status_writes, wait_for_active, wait_for_state};
pub use stand_in::{StandIn, set_condition};
