//! The languages that have an SDK, and that SDK's files.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

/// Where the SDK goes, inside a policy's folder.
const SDK_FOLDER: &str = ".stile/sdk";
const SDK_FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
    Js,
    Go,
}

impl Language {
    pub fn of_folder(dir: &Path) -> Result<Self> {
        ensure!(dir.is_dir(), "{} is not a folder", dir.display());
        let markers =
            [("Cargo.toml", Self::Rust), ("policy.py", Self::Python), ("policy.js", Self::Js), ("go.mod", Self::Go)];
        let found: Vec<_> = markers.into_iter().filter(|(file, _)| dir.join(file).is_file()).collect();
        match found[..] {
            [(_, language)] => Ok(language),
            [] => bail!(
                "{} has no Cargo.toml, go.mod, policy.py or policy.js; `stile new` starts a policy",
                dir.display()
            ),
            [(first, _), (second, _), ..] => bail!("{} has both {first} and {second}; keep one", dir.display()),
        }
    }

    /// Leaves current files alone, so that Cargo has nothing to rebuild.
    pub fn install_sdk(self, dir: &Path) -> Result<()> {
        let parts = match self {
            Self::Rust => ["rust/", "values/"].as_slice(),
            Self::Python => &["python/", "wit/"],
            Self::Js => &["js/", "wit/", "entry.js"],
            Self::Go => &["go/"],
        };
        // Go compiles every file of a package, also one that only an earlier release had.
        let go = dir.join(SDK_FOLDER).join("go");
        if matches!(self, Self::Go) && go.exists() {
            fs::remove_dir_all(&go).with_context(|| format!("cannot replace {}", go.display()))?;
        }
        for (name, text) in SDK_FILES.iter().filter(|(name, _)| parts.iter().any(|part| name.starts_with(part))) {
            let path = dir.join(SDK_FOLDER).join(name);
            if !fs::read(&path).is_ok_and(|present| present == text.as_bytes()) {
                write_file(&path, text)?;
            }
        }
        Ok(())
    }
}

pub fn write_file(path: &Path, text: &str) -> Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, text)).with_context(|| format!("cannot write {}", path.display()))
}
