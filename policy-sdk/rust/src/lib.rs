//! Write Stile admission policies in Rust.
//!
//! ```
//! use stile_policy::prelude::*;
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct Settings {
//!     /// The most containers that a Pod may have.
//!     max: usize,
//! }
//!
//! fn validate(settings: &Settings, review: &Review) -> Result {
//!     let pod = review.pod()?;
//!     if pod.containers()?.len() > settings.max {
//!         let message = format!("keep to {} containers", settings.max);
//!         review.violation("count", &pod.spec().get("containers"), message);
//!     }
//!     Ok(())
//! }
//!
//! policy! {
//!     settings: Settings,
//!     kinds: ["Pod"],
//!     rules: [("count", "A Pod has at most `max` containers")],
//!     validate: validate,
//! }
//!
//! # fn main() -> Result {
//! let pod = json!({"kind": "Pod", "spec": {"containers": [{"name": "a"}, {"name": "b"}]}});
//! let violations = POLICY.with_settings(json!({"max": 1}))?.validate(pod)?;
//! assert_eq!(violations[0].path, "/spec/containers");
//! # Ok(())
//! # }
//! ```
//!
//! The hook `check` is for Kueue. It takes a [`Check`], and returns an [`Answer`]. The hook `reconcile` takes the
//! [`Review`] of a stored object, and returns the [`Writes`] that are to follow from it.

#![deny(missing_docs)]

mod answer;
mod check;
mod error;
mod field;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod guest;
#[cfg(target_arch = "wasm32")]
mod heap;
mod lookup;
mod pod;
mod policy;
mod review;
mod schema;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod writes;

pub use answer::{Answer, PodSetUpdate};
pub use check::{Check, PodSet, Refusal};
pub use error::{Error, Result};
pub use field::Field;
pub use lookup::Query;
pub use pod::{Container, Pod, Role};
pub use policy::{NoSettings, Policy};
pub use review::{Basis, Operation, Review};
pub use serde_json::{Value, json};
pub use stile_values::{Image, ImagePrefix, Quantity, usage};
pub use writes::{Generated, Target, Writes};

/// All that a policy usually needs.
pub mod prelude {
    pub use schemars::JsonSchema;
    pub use serde::Deserialize;

    pub use crate::{
        Answer, Check, Container, Error, Field, Generated, Image, ImagePrefix, NoSettings, Operation, Pod, PodSet,
        PodSetUpdate, Quantity, Query, Result, Review, Role, Target, Value, Writes, json, policy,
    };
}
