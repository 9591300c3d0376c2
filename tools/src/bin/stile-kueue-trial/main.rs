//! Runs Jobs through a real Kueue controller manager and Stile's checks, in a network namespace of its own.

mod multikueue;
mod single;
mod site;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Parser;

use crate::site::Site;

/// Tries Stile with a Kueue that you have built. It needs Linux, `unshare` and `ip`, and stops at the first surprise.
#[derive(Parser)]
struct Args {
    /// Kueue's controller manager
    kueue: PathBuf,
    /// The folder of that version's CRDs: config/components/crd/bases in its source
    crds: PathBuf,
    #[arg(long, hide = true)]
    isolated: bool,
}

fn main() -> Result<()> {
    let Args { kueue, crds, isolated } = Args::parse();
    let [kueue, crds] = [kueue, crds].map(|path| path.canonicalize().with_context(|| format!("cannot find {path:?}")));
    let (kueue, crds) = (kueue?, crds?);
    if !isolated {
        return stile_tools::restart_isolated();
    }
    let worker = Site::start(&kueue, &crds);
    single::run(&worker);
    multikueue::run(&Site::start(&kueue, &crds), &worker);
    println!("All went as expected.");
    Ok(())
}
