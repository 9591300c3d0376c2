//! Kyverno's patterns: their anchors, operators and wildcards, and how an object is compared with one.

mod compare;
pub mod exception;
pub mod matching;
mod operators;
mod overlay;
mod pattern;
pub mod pod_security;
mod scalar;

pub use self::compare::{MAX_MISFITS, Misfit, Outcome, compare};
pub use self::operators::Operator;
pub use self::overlay::overlay;
pub use self::pattern::Pattern;
