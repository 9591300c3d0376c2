//! What the benchmark and the trials share.

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

/// Starts this program again with `--isolated`, in a network namespace of its own. It returns only if that fails.
pub fn restart_isolated<T>() -> Result<T> {
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--net", "sh", "-c", r#"ip link set lo up && exec "$0" --isolated "$@""#]);
    Err(unshare.arg(std::env::current_exe()?).args(std::env::args_os().skip(1)).exec()).context("cannot run unshare")
}
