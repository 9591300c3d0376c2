//! `stile inspect`: what a module says of itself.

pub mod render;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Error, Result, ensure};
use stile_api::{ModuleRef, Verify};
use stile_loader::Loader;
use stile_loader::facts::Facts;
use stile_report::print;
use stile_signature::Verifier;
use stile_values::Image;

use crate::flags::RegistryArgs;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    registry: RegistryArgs,

    /// The form of the report
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,

    /// A public key; exit with 1 unless the module is signed with it
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,

    /// builtin:NAME, oci://REF or a file
    module: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let loader = Loader::for_command(&args.registry.options())?;
    let (facts, passes) = match ModuleRef::try_from(args.module).map_err(Error::msg)? {
        ModuleRef::Oci(image) => from_registry(&loader, &image, args.key.as_deref())
            .with_context(|| format!("cannot inspect oci://{image}"))?,
        local => {
            ensure!(args.key.is_none(), "a built-in or a file has no signature to verify");
            (Facts::of(&loader.module(&local, &Verify::default(), false)?.module), true)
        }
    };
    let output = match args.output {
        Format::Text => render::text(&facts),
        Format::Json => serde_json::to_string_pretty(&facts)? + "\n",
    };
    print(std::io::stdout(), |_| output)?;
    Ok(if passes { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The facts, and false if `key` did not sign the module.
fn from_registry(loader: &Loader, image: &Image, key: Option<&Path>) -> Result<(Facts, bool)> {
    let verifier = key.map(|path| {
        let refuse = |problem: String| Error::msg(format!("--key {}: {problem}", path.display()));
        let verify = Verify { keys: Some(vec![stile_manifest::read_text(path).map_err(refuse)?]), ..Verify::default() };
        Verifier::new(&verify).map_err(|error| refuse(error.to_string()))
    });
    let verifier = verifier.transpose()?;
    let mut artifact = loader.registry.resolve(image)?;
    let (module, digest) = (loader.compile(artifact.module()?)?, artifact.digest().to_owned());
    let (signature, passes) = match (artifact.evidence(), verifier) {
        (Err(error), None) => (format!("unknown: {error}"), true),
        (Err(error), Some(_)) => return Err(error.into()),
        (Ok([]), None) => ("unsigned".to_owned(), true),
        (Ok(evidence), None) => {
            (format!("not verified: {}", stile_signature::summarize(&digest, evidence).join("; ")), true)
        }
        (Ok(evidence), Some(verifier)) => match verifier.verify(&digest, evidence) {
            Ok(signer) => (format!("verified: {signer}"), true),
            Err(error) => (format!("refused: {error}"), false),
        },
    };
    Ok((Facts { manifest_digest: Some(digest), signature, ..Facts::of(&module) }, passes))
}
