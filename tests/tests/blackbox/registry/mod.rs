//! `stile push`, `stile pull`, and modules named by `oci://`.

mod access;
mod cache;
mod faults;
mod interop;
mod serve;
mod user;
