//! Stile's dealings with the Kubernetes API.
//!
//! Every replica watches, and serves from memory. The one that holds the Lease also writes: the
//! certificate, the webhook configurations, statuses and reports.

mod api;
mod certificate;
mod configurations;
mod context;
mod deletions;
mod discovery;
mod error_log;
mod grant_keys;
mod kubeconfig;
mod leader;
mod lease;
mod ledger;
mod listing;
mod named;
mod neighbours;
mod openapi;
mod options;
mod owners;
mod proxy;
mod replica;
mod reports;
mod resources;
mod scan;
mod status;
mod usage;
mod watch;
mod webhooks;

pub use api::{Api, Error};
pub use certificate::Issued;
pub use context::ClusterContext;
pub use discovery::{ApiResource, Discovery};
pub use error_log::RepeatedErrorLog;
pub use listing::Selection;
pub use named::Named;
pub use neighbours::{Neighbour, Neighbours};
pub use options::{Options, WebhookUrl};
pub use replica::{Health, Replica, Serving};
pub use resources::StoredResources;
pub use scan::{Scan, Scanned};
pub use watch::{Changes, Watch};
