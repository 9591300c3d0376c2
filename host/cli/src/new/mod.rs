//! `stile new`: a working policy to start from.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::build::language::{Language, write_file};

#[derive(clap::Args)]
pub struct Args {
    /// The policy's name, and the folder to make
    name: String,
    /// The language to write it in
    #[arg(long, value_enum, default_value = "rust")]
    lang: Language,
    /// Start from a policy that changes objects
    #[arg(long)]
    mutating: bool,
    /// Start from an admission check for Kueue
    #[arg(long, conflicts_with = "mutating")]
    check: bool,
}

macro_rules! template {
    ($path:literal) => {
        include_str!(concat!("templates/", $path))
    };
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let name = &args.name;
    ensure!(
        is_name(name),
        "{name:?} cannot name a policy: use up to 63 lower-case letters, digits and hyphens, \
         starting with a letter and not ending in a hyphen"
    );
    ensure!(!["stile-policy", "stile-values"].contains(&name.as_str()), "{name} is the name of a part of the SDK");
    let dir = Path::new(name);
    match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        entries => {
            let mut entries = entries.with_context(|| format!("cannot use {name} as a folder"))?;
            ensure!(entries.next().is_none(), "the folder {name} is not empty");
        }
    }
    let files = files(args);
    let source = files[0].0;
    let kind = if args.check { "Workload" } else { "Pod" };
    for (path, text) in files {
        let text = text.replace("{{name}}", name).replace("{{source}}", source).replace("{{kind}}", kind);
        write_file(&dir.join(path), &text)?;
    }
    args.lang.install_sdk(dir)?;
    println!("Created {name}/{source}. Next:\n  stile build {name}\n  stile test {name}");
    Ok(ExitCode::SUCCESS)
}

fn is_name(name: &str) -> bool {
    name.len() <= 63
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && !name.ends_with('-')
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// Each file's path and template, the policy's source first.
fn files(args: &Args) -> Vec<(&'static str, &'static str)> {
    let pick = |for_validating, for_mutating, for_checking| match args {
        Args { check: true, .. } => for_checking,
        Args { mutating: true, .. } => for_mutating,
        _ => for_validating,
    };
    let mut files = match args.lang {
        Language::Rust => vec![
            (
                "src/lib.rs",
                pick(template!("rust/validating.rs"), template!("rust/mutating.rs"), template!("rust/checking.rs")),
            ),
            ("Cargo.toml", template!("rust/manifest.toml")),
        ],
        Language::Python => vec![
            (
                "policy.py",
                pick(
                    template!("python/validating.py"),
                    template!("python/mutating.py"),
                    template!("python/checking.py"),
                ),
            ),
            ("pyproject.toml", template!("python/pyproject.toml")),
        ],
        Language::Go => vec![
            (
                "policy.go",
                pick(template!("go/validating.go"), template!("go/mutating.go"), template!("go/checking.go")),
            ),
            ("go.mod", template!("go/manifest.mod")),
        ],
        Language::Js => vec![
            (
                "policy.js",
                pick(template!("js/validating.js"), template!("js/mutating.js"), template!("js/checking.js")),
            ),
            ("package.json", template!("js/package.json")),
        ],
    };
    files.extend([
        (
            "policy.test.yaml",
            pick(template!("validating.yaml"), template!("mutating.yaml"), template!("checking.yaml")),
        ),
        ("README.md", template!("README.md")),
        (".gitignore", template!("gitignore")),
    ]);
    files
}
