//! `stile precompile`: a copy of this program that need not compile its built-ins.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use stile_builtins::COMPONENTS;
use tempfile::NamedTempFile;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the program; it may replace this one
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The built-ins to carry [default: all]
    #[arg(value_name = "BUILTIN", value_parser = PossibleValuesParser::new(COMPONENTS.iter().map(|(name, _)| *name)))]
    builtins: Vec<String>,
}

pub fn run(Args { output, builtins }: &Args) -> Result<ExitCode> {
    let chosen = COMPONENTS.iter().filter(|(name, _)| builtins.is_empty() || builtins.iter().any(|it| it == name));
    let chosen: Vec<&[u8]> = chosen.map(|(_, wasm)| *wasm).collect();
    let write = || -> Result<()> {
        // A running program can be replaced, but not written to.
        let mut file = NamedTempFile::new_in(output.with_file_name("."))?;
        stile_sandbox::write_precompiled(&chosen, file.as_file_mut())?;
        file.as_file().set_permissions(Permissions::from_mode(0o755))?;
        file.persist(output).map(drop).map_err(|error| error.error.into())
    };
    anyhow::ensure!(output.is_file() || !output.exists(), "{} is not a regular file", output.display());
    write().with_context(|| format!("cannot write {}", output.display()))?;
    Ok(ExitCode::SUCCESS)
}
