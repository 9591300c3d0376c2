//! Runs a program to its end.

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

/// The `stile` binary, about to run with `args`.
pub fn stile(args: &[&str]) -> Run {
    Run::new(stile_command()).args(args)
}

pub(crate) fn stile_command() -> Command {
    let mut command = Command::new(binary_path());
    command.env("STILE_CACHE_DIR", shared_cache());
    command.env_remove("KUBECONFIG").env_remove("KUBERNETES_SERVICE_HOST");
    command
}

/// One cache for all tests, so that each module is compiled once.
pub fn shared_cache() -> PathBuf {
    binary_path().with_file_name("test-cache")
}

/// The benchmark is beside the binary, and a test executable one folder below it.
fn binary_path() -> PathBuf {
    let executable = std::env::current_exe().expect("the path of this executable");
    let mut candidates = executable.ancestors().skip(1).take(2).map(|folder| folder.join("stile"));
    candidates
        .find(|path| path.is_file())
        .expect("the stile binary is not built; run `cargo build`, with `--release` for the benchmark and the trials")
}

/// A command and its standard input.
#[must_use]
pub struct Run {
    command: Command,
    stdin: Vec<u8>,
}

impl Run {
    pub fn new(command: Command) -> Self {
        Self { command, stdin: Vec::new() }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn current_dir(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// Runs a shell script instead, in the same environment, with the program as `$0`.
    pub fn in_shell(self, script: &str) -> Self {
        let mut shell = Command::new("sh");
        shell.args(["-c", script]).arg(self.command.get_program()).args(self.command.get_args());
        for (name, value) in self.command.get_envs() {
            match value {
                Some(value) => shell.env(name, value),
                None => shell.env_remove(name),
            };
        }
        Self { command: shell, ..self }
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: input.into(), ..self }
    }

    /// Leaves it running, with its output in the file `log`.
    pub fn start(mut self, log: PathBuf) -> crate::Process {
        crate::Process::start(&mut self.command, log)
    }

    #[track_caller]
    pub fn run(mut self) -> Output {
        let command = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let mut pipe = child.stdin.take().expect("stdin is piped");
        // A program may rightly stop reading, so a broken pipe is no failure.
        let writer = std::thread::spawn(move || _ = pipe.write_all(&self.stdin));
        let output = child.wait_with_output().expect("the output of a child");
        writer.join().expect("writing to stdin");
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let Some(code) = output.status.code() else { panic!("{command:?} ended with {}:\n{stderr}", output.status) };
        Output { code, stdout, stderr }
    }
}

/// How a program ended.
#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn expect_code(self, code: i32) -> Self {
        assert_eq!(self.code, code, "exit code\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
        self
    }

    /// Standard output as JSON.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("not JSON: {error}\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr),
        }
    }

    /// The results of `stile check --output json`.
    #[track_caller]
    pub fn results(&self) -> Vec<Value> {
        serde_json::from_value(self.json()["results"].take()).expect("a list of results")
    }
}
