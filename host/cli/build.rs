//! Embeds the SDKs, which `stile new` and `stile build` put into a policy's folder.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let read = |path: &str| {
        println!("cargo::rerun-if-changed={}", root.join(path).display());
        fs::read_to_string(root.join(path))
    };
    let (workspace, wit) = (read("Cargo.toml")?, read("wit/policy.wit")?);
    let mut files = vec![
        ("wit/policy.wit".to_owned(), wit.clone() + &read("host/cli/src/build/world.wit")?),
        ("rust/wit/policy.wit".to_owned(), wit),
        ("entry.js".to_owned(), read("host/cli/src/build/entry.js")?),
    ];
    for name in ["rust/Cargo.toml", "values/Cargo.toml"] {
        files.push((name.to_owned(), standalone(&read(&format!("policy-sdk/{name}"))?, &workspace)));
    }
    let mut names = ["rust/build.rs", "python/stile_guest.py"].map(String::from).to_vec();
    names.extend(
        ["check", "field", "guest", "image", "index", "quantity", "reader", "writes"]
            .map(|module| format!("js/{module}.js")),
    );
    for folder in ["rust/src", "values/src", "values/src/usage", "python/stile_policy"] {
        let path = root.join("policy-sdk").join(folder);
        println!("cargo::rerun-if-changed={}", path.display());
        for entry in fs::read_dir(path)? {
            let entry = entry?;
            if entry.path().is_file() {
                names.push(format!("{folder}/{}", entry.file_name().display()));
            }
        }
    }
    println!("cargo::rerun-if-changed={}", root.join("policy-sdk/go").display());
    add_go_sources(&root.join("policy-sdk"), "go", &mut names)?;
    for name in names {
        let text = read(&format!("policy-sdk/{name}"))?;
        files.push((name, text));
    }
    files.sort();
    fs::write(PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("sdk.rs"), format!("&{files:?}"))
}

fn add_go_sources(sdks: &Path, folder: &str, names: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(sdks.join(folder))? {
        let name = format!("{folder}/{}", entry?.file_name().display());
        if sdks.join(&name).is_dir() {
            add_go_sources(sdks, &name, names)?;
        } else if name == "go/go.mod" || (name.ends_with(".go") && !name.ends_with("_test.go")) {
            names.push(name);
        }
    }
    Ok(())
}

/// `manifest` with what it inherits from `workspace` written out, and without what only its own checks need.
fn standalone(manifest: &str, workspace: &str) -> String {
    let sections = manifest.split("\n\n").filter(|text| !text.starts_with("[lints]") && !text.starts_with("[dev-"));
    let lines = sections.flat_map(str::lines).map(|line| match line.strip_suffix(".workspace = true") {
        Some(key) => workspace.lines().find(|line| line.starts_with(&format!("{key} = "))).unwrap_or(line),
        None => line,
    });
    lines.map(|line| line.replace("\"policy-sdk/", "\"../") + "\n").collect()
}
