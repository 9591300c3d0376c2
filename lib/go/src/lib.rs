//! Durations, regular expressions, versions and wildcards, as policy engines written in Go read them.

pub mod duration;
pub mod regex;
mod semver;
mod wildcard;

pub use self::semver::Semver;
pub use self::wildcard::{wildcard_matches, wildcard_regex};
