//! What the Regorus interpreter needs in order to answer as OPA does, and the analysis of which data a module reads.

#![cfg(target_arch = "wasm32")]

mod error;
pub mod functions;
pub mod reach;
pub mod shape;
mod source;
mod syntax;

pub use self::error::{Error, in_one_line};
pub use self::source::as_opa_reads;
