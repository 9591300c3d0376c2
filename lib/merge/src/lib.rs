//! The ways in which Kubernetes and its tools patch an object.

mod apply;
mod json_patch;
mod schema;
mod strategic;
#[cfg(test)]
mod tests;
mod tree;

pub use self::apply::{apply_configuration, server_side_apply};
pub use self::json_patch::{Dialect, json_patch};
pub use self::schema::{Field, NoSchema, Schema, Type};
pub use self::strategic::strategic;
pub use self::tree::{Tree, identity};
