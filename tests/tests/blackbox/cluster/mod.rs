//! Stile behind a real API server. A control plane is slow to start, so each file has one.

mod admission;
mod parity;
