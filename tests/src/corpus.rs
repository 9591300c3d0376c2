//! Public Kubernetes test data, which is kept outside this repository.

use std::path::{Path, PathBuf};

/// The folder that `STILE_CORPUS` names. Mark its tests `#[ignore = "needs the corpus"]`.
pub fn corpus() -> PathBuf {
    let folder = PathBuf::from(std::env::var_os("STILE_CORPUS").expect("set STILE_CORPUS to the corpus folder"));
    assert!(folder.is_dir(), "STILE_CORPUS is {}, which is not a folder", folder.display());
    folder
}

/// Every file under `folder` with one of `extensions`, in order of path.
pub fn files_under(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display())) {
        let path = entry.expect("a folder entry").path();
        if path.is_dir() {
            files.extend(files_under(&path, extensions));
        } else if extensions.iter().any(|extension| path.extension().is_some_and(|found| found == *extension)) {
            files.push(path);
        }
    }
    files.sort();
    files
}
