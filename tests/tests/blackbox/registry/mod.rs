//! `stile push`, `stile pull`, and modules named by `oci://`.

mod access;
mod bounds;
mod cache;
mod faults;
mod interop;
mod referrers;
mod serve;
mod user;
