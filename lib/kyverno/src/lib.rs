//! The rules of Kyverno's ClusterPolicy and Policy: what they match, check and change.

mod compare;
mod conditions;
mod context;
pub mod exception;
mod foreach;
pub mod images;
pub mod matching;
mod mutate;
mod operators;
mod overlay;
mod patch_text;
mod pattern;
pub mod pod_security;
mod reads;
mod rule;
mod scalar;
mod template;
mod validate;
mod variables;
mod verify;
mod writes;

pub use self::compare::{MAX_MISFITS, Misfit, Outcome, compare};
pub use self::operators::Operator;
pub use self::overlay::overlay;
pub use self::pattern::Pattern;
pub use self::rule::Rule;
pub use self::writes::copy_of;
