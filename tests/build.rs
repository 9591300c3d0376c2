//! Compiles the test policies.

use std::path::Path;

fn main() -> anyhow::Result<()> {
    stile_toolchain::build_for_script(&Path::new(env!("CARGO_MANIFEST_DIR")).join(".."), &["tests/policies"])?;
    Ok(())
}
