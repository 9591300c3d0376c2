//! `stile list`: the built-in policies.

use std::process::ExitCode;

use stile_api::ModuleRef;

use crate::check::print;
use crate::inspect::{facts::Facts, local::Loader, render};

#[derive(clap::Args)]
pub struct Args {
    /// The form of the list
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let loader = Loader::new()?;
    let mut all = Vec::new();
    for (name, _) in stile_builtins::COMPONENTS {
        let module = loader.module(&ModuleRef::Builtin((*name).into()))?;
        all.push(Facts::of(&module));
    }
    let output = match args.output {
        Format::Text => render::table(&all),
        Format::Json => serde_json::to_string_pretty(&all)? + "\n",
        Format::Markdown => render::markdown(&all),
    };
    print(std::io::stdout(), |_| output)?;
    Ok(ExitCode::SUCCESS)
}
