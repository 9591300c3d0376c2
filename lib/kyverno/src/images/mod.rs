//! Container images, for rules and for CEL alike.

mod metadata;
mod pinning;

pub use self::metadata::Metadata;
pub use self::pinning::{field_at, is_kept, may_pin, pod_spec};
