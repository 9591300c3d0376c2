//! Kyverno's patterns: their anchors, operators and wildcards, and how an object is compared with one.

mod compare;
mod duration;
pub mod exception;
pub mod matching;
mod overlay;
mod pattern;
pub mod pod_security;
mod scalar;

pub use self::compare::{MAX_MISFITS, Misfit, Outcome, compare};
pub use self::overlay::overlay;
pub use self::pattern::Pattern;
