//! Letting a policy that looks up the kind that it judges see the writes that it has just allowed.
//!
//! A write that such a policy would allow is entered in a ledger that all replicas share. The ledger answers with the
//! writes that came before, and if those change what the policy looked up, it is asked again. So of any two writes,
//! the later has seen the earlier, and neither holds a lock.

mod judge;
mod order;
mod view;

pub(crate) use order::{OrderedPolicies, Validators};
