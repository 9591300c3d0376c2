//! `stile pull`: a policy from a registry to a file.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use stile_api::ModuleRef;
use stile_loader::Loader;
use stile_report::print;
use stile_values::Image;

use crate::flags::RegistryArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    registry: RegistryArgs,

    /// Where to write the module; - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "policy.wasm")]
    output: PathBuf,

    /// What to pull
    #[arg(value_name = "oci://REF", value_parser = ModuleRef::parse_oci)]
    reference: Image,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let Args { output, reference, .. } = args;
    let (wasm, digest) = pull(&Loader::for_command(&args.registry.options())?, reference)
        .with_context(|| format!("cannot pull oci://{reference}"))?;
    let pinned = if reference.digest().is_some() { String::new() } else { format!("@{digest}") };
    let pulled = |_| format!("oci://{reference}{pinned}\n");
    if ["-", "/dev/stdout"].iter().any(|name| output == Path::new(name)) {
        io::stdout().write_all(&wasm).and_then(|()| io::stdout().flush()).context("cannot write the module")?;
        print(io::stderr(), pulled)?;
    } else {
        write_whole(output, &wasm).with_context(|| format!("cannot write {}", output.display()))?;
        print(io::stdout(), pulled)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The module, once it has proved to be a policy, and the digest of its manifest.
fn pull(loader: &Loader, reference: &Image) -> Result<(Vec<u8>, String)> {
    let mut artifact = loader.registry.resolve(reference)?;
    let wasm = artifact.module()?;
    loader.compile(wasm.clone())?;
    artifact.remember();
    Ok((wasm, artifact.digest().to_owned()))
}

/// A file that was there stays whole until the new one is. A device or a link is written through.
fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return std::fs::write(path, bytes);
    }
    let folder = Path::new(".").join(path).with_file_name("");
    // The error of a temporary file would name that file.
    folder.metadata()?;
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
