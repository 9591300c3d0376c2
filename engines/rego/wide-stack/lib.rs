//! All of this crate is in its build script.
//!
//! The linker heeds the last size that it is given. Cargo passes a policy's own arguments first, and then those of its
//! dependencies by name, so only a crate that sorts after `stile-policy` can overrule that.
