//! The values that Stile's host and its policies must read alike: JSON documents, changes to them,
//! quantities and image references.
//!
//! A [`Doc`] holds JSON in the flat form that `wit/policy.wit` specifies. Any value in it is one
//! run of bytes, so a policy is handed a part by copying it, and reads it without parsing.

mod builder;
mod de;
mod diff;
mod edit;
mod flat;
mod image;
mod parse;
pub mod pointer;
mod print;
mod quantity;
mod query;
mod revision;
pub mod usage;

pub use builder::Builder;
pub use diff::{PatchOp, diff};
pub use edit::{Edit, EditError, apply};
pub use flat::{Doc, Entries, Items, Kind, Node};
pub use image::{Image, ImageError, ImagePrefix};
pub use parse::JsonError;
pub use print::write_json_string;
pub use quantity::{Quantity, QuantityError};
pub use query::Projection;
pub use revision::Revision;

/// How deep maps and lists may nest in an object.
pub const MAX_DEPTH: usize = 100;

/// The largest review, and so the largest document, in bytes.
pub const MAX_REVIEW_BYTES: usize = 32 << 20;

#[cfg(test)]
mod properties;
