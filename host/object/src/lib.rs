//! Kubernetes objects as JSON: admission requests, schemas, pod templates and an index for lookups.

pub mod catalog;
mod encoding;
mod impersonation;
mod index;
pub mod kinds;
mod labels;
mod owner;
mod paths;
pub mod pod;
mod query;
pub mod recovery;
mod request;
pub mod schema;
pub mod stored;
mod sums;
pub mod text;
pub mod workload;

pub use encoding::{NotText, decode_text};
pub use index::Collection;
pub use labels::{NAME_LABEL, has_labels, label};
pub use owner::WorkloadRef;
pub use paths::{Lookup, Origins};
pub use query::{Key, Query, key_of};
pub use request::{Head, Request, RequestError, Requester, Submission};
