//! `stile list`: the built-in policies.

use std::process::ExitCode;

use stile_loader::facts::Facts;
use stile_loader::{Loader, RegistryOptions};
use stile_report::print;

use crate::inspect::render;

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
    let loader = Loader::for_command(&RegistryOptions::default())?;
    let all = stile_builtins::COMPONENTS.iter().map(|(_, wasm)| Ok(Facts::of(&loader.compile(*wasm)?)));
    let all = all.collect::<anyhow::Result<Vec<Facts>>>()?;
    let output = match args.output {
        Format::Text => render::table(&all),
        Format::Json => serde_json::to_string_pretty(&all)? + "\n",
        Format::Markdown => render::markdown(&all),
    };
    print(std::io::stdout(), |_| output)?;
    Ok(ExitCode::SUCCESS)
}
