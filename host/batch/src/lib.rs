//! Runs a command's many jobs on all cores. What it prints is what one core would have printed.

mod log;
mod ordered;
mod progress;

pub use log::Log;
pub use ordered::in_order;
pub use progress::Progress;
