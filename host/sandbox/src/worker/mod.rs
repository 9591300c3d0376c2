//! The work on a module whose cost its author chooses: compiling it, and applying its settings schema.

mod process;

use std::process::ExitCode;
use std::sync::{Condvar, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::process::Budget;
pub(crate) use self::process::Unfinished;
use crate::compiler::{self, Compilation};
use crate::settings;

/// Whose module it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// Part of this program, so the work on it needs no limits.
    Builtin,
    /// Anyone's. The work on it is done in a child process, so the program must call [`run_as_worker`].
    External,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Job {
    /// From a core module to a component.
    Componentize,
    /// From WebAssembly to native code.
    Compile(Compilation),
    /// From a schema and settings, if there are any yet, to the [`settings::Refusal`], if there is one. All are JSON.
    CheckSettings,
}

/// Modules up to this size compile in a moment each, so they take turns, and memory peaks once.
const SMALL_MODULE_BYTES: usize = 512 << 10;
static SMALL_BUILTINS: Turns = Turns::new(1);
/// One more than teams' modules can take.
static SMALL_MODULES: Turns = Turns::new(3);
/// A large module can take hundreds of MiB to compile, and a command may have a job on each of many cores.
static LARGE_MODULES_OF_COMMAND: Turns = Turns::new(4);
static SCHEMAS: Turns = Turns::new(4);

impl Job {
    /// This blocks. An error is [`Unfinished`] if the job went past a limit.
    pub fn run(self, origin: Origin, input: &[u8]) -> wasmtime::Result<Vec<u8>> {
        let (task, turns) = match (self, origin) {
            (Self::CheckSettings, Origin::Builtin) => return self.perform(input),
            (Self::CheckSettings, Origin::External) => ("applying the module's settings schema", Some(&SCHEMAS)),
            (Self::Compile(Compilation { in_background: false, .. }), _) if input.len() > SMALL_MODULE_BYTES => {
                ("compiling the module", Some(&LARGE_MODULES_OF_COMMAND))
            }
            _ if input.len() > SMALL_MODULE_BYTES => ("compiling the module", None),
            (_, Origin::Builtin) => ("compiling the module", Some(&SMALL_BUILTINS)),
            (_, Origin::External) => ("compiling the module", Some(&SMALL_MODULES)),
        };
        let (_turn, budget) = (turns.map(Turns::take), self.budget(input.len() as u64));
        match origin {
            Origin::Builtin => self.perform(input),
            Origin::External => process::run(task, &serde_json::to_string(&(self, budget))?, budget, input),
        }
    }

    /// The SDKs' modules take up to 4 s and 30 MiB for each MiB. Two of the largest that a team may have fit in
    /// the chart's memory limit together.
    fn budget(self, input_bytes: u64) -> Budget {
        let per_mebibyte = |amount: u64| (amount * input_bytes) >> 20;
        match self {
            Self::CheckSettings => Budget { seconds: 5, mebibytes: 128 },
            Self::Componentize | Self::Compile(_) => Budget {
                seconds: (20 + per_mebibyte(20)).min(600),
                mebibytes: (256 + per_mebibyte(64)).min(768).max(per_mebibyte(16)),
            },
        }
    }

    fn perform(self, input: &[u8]) -> wasmtime::Result<Vec<u8>> {
        match self {
            Self::Componentize => compiler::componentize(input),
            Self::Compile(compilation) => compilation.run(input),
            Self::CheckSettings => {
                let (schema, given): (Value, Option<Value>) = serde_json::from_slice(input)?;
                let refusal = settings::check(&schema, given.as_ref()).map_err(wasmtime::Error::msg)?;
                Ok(serde_json::to_vec(&refusal)?)
            }
        }
    }
}

/// If this process was started as a worker, does its job and says how to exit. It comes first in `main`.
pub fn run_as_worker() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    arguments.next().filter(|first| first == process::COMMAND)?;
    let (job, budget): (Job, Budget) = serde_json::from_str(arguments.next()?.to_str()?).ok()?;
    Some(process::serve(budget, move |input| job.perform(input)))
}

/// A semaphore for threads that may block.
struct Turns {
    free: Mutex<usize>,
    freed: Condvar,
}

struct Turn(&'static Turns);

impl Turns {
    const fn new(count: usize) -> Self {
        Self { free: Mutex::new(count), freed: Condvar::new() }
    }

    fn take(&'static self) -> Turn {
        let free = self.free.lock().unwrap_or_else(PoisonError::into_inner);
        *self.freed.wait_while(free, |free| *free == 0).unwrap_or_else(PoisonError::into_inner) -= 1;
        Turn(self)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *self.0.free.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.0.freed.notify_one();
    }
}
