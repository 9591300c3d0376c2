//! Policies made as an author makes them, with `stile new` and `stile build`.

use std::path::PathBuf;
use std::sync::Mutex;

use crate::{Run, Workspace};

pub struct Project {
    workspace: Workspace,
    name: String,
}

impl Project {
    pub fn new(language: &str, mutating: bool) -> Self {
        Self::start(language, if mutating { "adds" } else { "needs" }, mutating.then_some("--mutating"))
    }

    pub fn of_check(language: &str) -> Self {
        Self::start(language, "gates", Some("--check"))
    }

    fn start(language: &str, job: &str, flag: Option<&str>) -> Self {
        let (workspace, name) = (Workspace::new(), format!("{language}-{job}"));
        workspace.stile(&["new", &name, "--lang", language]).args(flag).run().expect_code(0);
        Self { workspace, name }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.workspace.path(&self.name).join(file)
    }

    #[track_caller]
    pub fn edit(&self, file: &str, change: impl FnOnce(String) -> String) {
        let before = std::fs::read_to_string(self.path(file)).expect("a file of the project");
        let after = change(before.clone());
        assert_ne!(before, after, "the edit does not fit {file}");
        std::fs::write(self.path(file), after).expect("a file of the project");
    }

    /// `stile`, in the project's folder.
    pub fn stile(&self, args: &[&str]) -> Run {
        crate::stile(args).current_dir(&self.path(""))
    }

    /// Gives the module.
    pub fn build(&self) -> Vec<u8> {
        // Shared and kept, so that the SDK's dependencies are compiled once.
        let target = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/authoring/cargo");
        // Projects of one name write the same file there.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = self.path("Cargo.toml").exists().then(|| ONE_AT_A_TIME.lock());
        self.stile(&["build"]).env("CARGO_TARGET_DIR", target).run().expect_code(0);
        std::fs::read(self.path("policy.wasm")).expect("the module that was built")
    }
}
