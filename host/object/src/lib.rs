//! Kubernetes objects as JSON: manifests, admission requests, schemas and pod templates.

pub mod kinds;
pub mod manifest;
pub mod pod;
pub mod recovery;
mod request;
pub mod schema;
pub mod stored;
pub mod text;
pub mod workload;

pub use request::{Head, Request, RequestError, Requester, Submission};
