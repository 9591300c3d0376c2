//! Compiles Rego to a plan and evaluates that as OPA would, and finds which data a module reads.
//!
//! The parser, large and fractional numbers, and the less common functions come from Regorus.

#![cfg(target_arch = "wasm32")]

mod compile;
mod error;
mod evaluate;
pub mod functions;
mod layout;
mod plan;
pub mod reach;
pub mod shape;
mod syntax;
mod value;

pub use self::error::Error;
pub use self::plan::Plan;
pub use self::syntax::parse;
pub use self::value::Value;
