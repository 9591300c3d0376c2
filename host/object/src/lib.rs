//! Kubernetes objects as JSON: manifests, admission requests, schemas and pod templates.

pub mod manifest;
pub mod schema;
