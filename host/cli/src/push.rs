//! `stile push`: a policy to a registry.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Error, Result};
use jiff::Timestamp;
use stile_api::ModuleRef;
use stile_loader::{Loader, read_module};
use stile_registry::Upload;
use stile_report::print;
use stile_values::Image;

use crate::flags::RegistryArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    registry: RegistryArgs,

    /// The policy, such as policy.wasm
    file: PathBuf,

    /// Where to put it
    #[arg(value_name = "oci://REF", value_parser = ModuleRef::parse_oci)]
    reference: Image,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let Args { file, reference, .. } = args;
    let loader = Loader::for_command(&args.registry.options())?;
    let wasm = read_module(file).map_err(Error::msg)?;
    let cannot_push = || format!("cannot push {}", file.display());
    let is_foreign = stile_sandbox::WapcModule::recognizes(&wasm);
    anyhow::ensure!(!is_foreign, "{}: it is a Kubewarden module, which kwctl pushes", cannot_push());
    let component = stile_sandbox::componentize(&wasm).with_context(cannot_push)?;
    let module = loader.component(component.clone()).with_context(cannot_push)?;
    let upload = Upload {
        component: &component,
        file_name: &file.file_name().unwrap_or_default().to_string_lossy(),
        version: &module.description().version,
        description: &module.description().description,
        imports: module.imports(),
        exports: module.exports(),
        created: created(file),
    };
    let digest =
        loader.registry.push(reference, &upload).with_context(|| format!("cannot push to oci://{reference}"))?;
    print(std::io::stdout(), |_| format!("oci://{reference}@{digest}\n"))?;
    Ok(ExitCode::SUCCESS)
}

/// Not the present, so that pushing a file again gives the same digest, and its signatures hold.
fn created(file: &Path) -> Timestamp {
    let given = std::env::var("SOURCE_DATE_EPOCH").ok().and_then(|seconds| seconds.parse().ok());
    let modified = || Some(Timestamp::try_from(file.metadata().ok()?.modified().ok()?).ok()?.as_second());
    given.or_else(modified).and_then(|seconds| Timestamp::from_second(seconds).ok()).unwrap_or_default()
}
