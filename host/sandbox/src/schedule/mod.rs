//! Where and when evaluations run: inline while they are quick, and otherwise on threads, within a quota.

mod mode;
mod permit;
mod scheduler;
mod threads;

pub(crate) use self::mode::{ExecutionMode, SLICE};
pub(crate) use self::scheduler::Scheduler;
pub(crate) use self::threads::{Threads, lower_priority};
