//! Compiles every crate in `engines/` and `policies/`, and lists the components for `include_bytes!`.

use std::path::{Path, PathBuf};

fn main() -> anyhow::Result<()> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    println!("cargo::rerun-if-changed={}", workspace.join("lib").display());
    let entries: Vec<String> = stile_toolchain::build_for_script(&workspace, &["engines", "policies"])?
        .iter()
        .map(|name| format!("({name:?}, include_bytes!(concat!(env!(\"OUT_DIR\"), \"/{name}.wasm\")))"))
        .collect();
    let out_dir = PathBuf::from(std::env::var("OUT_DIR")?);
    Ok(std::fs::write(out_dir.join("components.rs"), format!("&[{}]", entries.join(",")))?)
}
