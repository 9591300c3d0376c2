//! Tests of the `stile` binary from outside. They are one executable, so that they link once.

mod authoring;
mod check;
mod cluster;
mod corpus;
mod deploy;
mod exemptions;
mod faults;
mod guarded;
mod hostile;
mod images;
mod inspect;
mod lint;
mod lookups;
mod properties;
mod registry;
mod serve_certificates;
mod serve_clients;
mod serve_collector;
mod serve_lifecycle;
mod serve_limits;
mod serve_reload;
mod serve_reviews;
mod serve_support;
mod serve_traces;
mod signatures;
mod suites;
