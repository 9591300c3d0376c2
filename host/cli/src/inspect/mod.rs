//! `stile inspect`: what a module says of itself.

pub mod facts;
pub mod local;
pub mod render;

use std::process::ExitCode;

use anyhow::Error;
use stile_api::ModuleRef;

use crate::check::print;
use facts::Facts;
use local::Loader;

#[derive(clap::Args)]
pub struct Args {
    /// The form of the report
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,

    /// builtin:NAME or a file
    module: String,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let reference = ModuleRef::try_from(args.module).map_err(Error::msg)?;
    let facts = Facts::of(&*Loader::new()?.module(&reference)?);
    let output = match args.output {
        Format::Text => render::text(&facts),
        Format::Json => serde_json::to_string_pretty(&facts)? + "\n",
    };
    print(std::io::stdout(), |_| output)?;
    Ok(ExitCode::SUCCESS)
}
