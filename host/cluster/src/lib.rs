//! Stile's dealings with the Kubernetes API.
//!
//! Every replica watches, and serves from memory. The one that holds the Lease also writes: the
//! certificate, the webhook configurations, statuses and reports.

mod api;
mod certificate;
mod context;
mod deletions;
mod discovery;
mod grant_keys;
mod kubeconfig;
mod lease;
mod ledger;
mod listing;
mod named;
mod neighbours;
mod openapi;
mod owners;
mod proxy;
mod replica;
mod reports;
mod resources;
mod scan;
mod status;
mod trouble;
mod usage;
mod watch;
mod webhooks;

pub use api::{Api, Error};
pub use certificate::Issued;
pub use context::ClusterContext;
pub use discovery::{ApiResource, Discovery};
pub use listing::Selection;
pub use named::Named;
pub use neighbours::{Neighbour, Neighbours};
pub use replica::{Health, Options, Replica, Serving};
pub use resources::StoredResources;
pub use scan::{Scan, Scanned};
pub use trouble::Trouble;
pub use watch::{Changes, Watch};
pub use webhooks::WebhookUrl;
