//! Kyverno's patterns: their anchors, operators and wildcards, and how an object is compared with one.

mod compare;
mod duration;
mod pattern;
mod scalar;

pub use self::compare::{MAX_MISFITS, Misfit, Outcome, compare};
pub use self::pattern::Pattern;
