//! A child process whose time and memory the kernel limits. Nothing else can stop a library in the middle of a call,
//! or outlive its running out of memory or stack.

use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, Output, Stdio};
use std::thread;

use rustix::process::{self, DumpableBehavior, Resource, Rlimit, Signal};
use serde::{Deserialize, Serialize};

/// The first argument of a worker. The second is its job.
pub(super) const COMMAND: &str = "--sandbox-worker";
const STACK_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Budget {
    /// Of processor time, so that a busy host does not fail a sound module.
    pub seconds: u64,
    pub mebibytes: u64,
}

/// A job that came to no result, good or bad.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Unfinished(String);

/// The output of this program as a worker. `task` names the job in an error.
pub(super) fn run(task: &str, job: &str, budget: Budget, input: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let unfinished = |problem: String| wasmtime::Error::new(Unfinished(format!("{task} {problem}")));
    let Output { status, stdout, stderr } =
        exchange(job, input).map_err(|error| unfinished(format!("needs a process, which did not start: {error}")))?;
    let last_words = String::from_utf8_lossy(&stderr);
    Err(match status.code() {
        Some(0) => return Ok(stdout),
        Some(1) => wasmtime::Error::msg(last_words.into_owned()),
        _ if status.signal() == Some(Signal::XCPU.as_raw()) => {
            unfinished(format!("takes more than the limit of {}s of processor time", budget.seconds))
        }
        // The standard library says so as it aborts.
        _ if last_words.contains("memory allocation of") => {
            unfinished(format!("takes more than the limit of {} MiB of memory", budget.mebibytes))
        }
        _ if last_words.contains("overflowed its stack") => unfinished("nests too deep".into()),
        _ => unfinished(format!("ended with {status} {}", last_words.trim())),
    })
}

fn exchange(job: &str, input: &[u8]) -> io::Result<Output> {
    // This is the running program even after an upgrade has replaced its file.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("stile").args([COMMAND, job]).env("RUST_BACKTRACE", "0");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // It reads all of this before it writes. If it ends sooner, its status says why.
    _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
    child.wait_with_output()
}

/// The child's side of [`run`].
pub(super) fn serve(budget: Budget, job: impl FnOnce(&[u8]) -> wasmtime::Result<Vec<u8>> + Send + 'static) -> ExitCode {
    let work = move || -> wasmtime::Result<()> {
        let mut input = Vec::new();
        io::stdin().read_to_end(&mut input)?;
        input.shrink_to_fit();
        let mut stdout = io::stdout();
        Ok(stdout.write_all(&job(&input)?).and_then(|()| stdout.flush())?)
    };
    // The main thread's stack is as large as the user's shell says.
    let started = confine(budget).and_then(|()| thread::Builder::new().stack_size(STACK_BYTES).spawn(work));
    match started.map(thread::JoinHandle::join) {
        Ok(Ok(Ok(()))) => ExitCode::SUCCESS,
        Ok(Ok(Err(error))) => {
            eprint!("{error:#}");
            ExitCode::FAILURE
        }
        // The panic has been printed.
        Ok(Err(_)) => ExitCode::from(2),
        Err(error) => {
            eprint!("cannot limit the process: {error}");
            ExitCode::from(2)
        }
    }
}

fn confine(budget: Budget) -> io::Result<()> {
    // If the host runs out of memory, this process goes first.
    _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    _ = process::set_parent_process_death_signal(Some(Signal::KILL));
    _ = process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
    let bytes = budget.mebibytes << 20;
    // At the soft limit on time comes a signal that names the cause, and at the hard one SIGKILL.
    for (resource, soft, hard) in [(Resource::Cpu, budget.seconds, budget.seconds + 1), (Resource::Data, bytes, bytes)]
    {
        let most = process::getrlimit(resource).maximum.unwrap_or(u64::MAX);
        process::setrlimit(resource, Rlimit { current: Some(soft.min(most)), maximum: Some(hard.min(most)) })?;
    }
    Ok(())
}
