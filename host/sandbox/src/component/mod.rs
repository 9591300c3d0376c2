//! Keeps the instances of a component of several core modules warm, as Python, JavaScript and Go give.
//!
//! Each instance runs `configure` once, and is put back into that state after each evaluation. What the host cannot
//! put back, it notices, and the instance is then discarded.

mod pages;
mod saved;

use std::sync::Arc;

use stile_api::Hook;
use wasmtime::Store;
use wasmtime::component::Instance;

use self::saved::Saved;
use crate::call::{Environment, Linked, reported};
use crate::imports::{Ended, HookCall, Review, State};
use crate::meter::{Stop, restart};
use crate::pool::{Kept, Pool};
use crate::schedule::ExecutionMode;

pub(crate) struct WarmComponent {
    linked: Arc<Linked>,
    pool: Arc<Pool<Warm>>,
}

struct Warm {
    store: Store<State>,
    instance: Instance,
    /// None if it is good for one evaluation only.
    saved: Option<Saved>,
}

impl Drop for Warm {
    fn drop(&mut self) {
        if let Some(saved) = &self.saved {
            saved.release(&mut self.store);
        }
    }
}

type Evaluated = (wasmtime::Result<()>, Ended);

fn needs_thread() -> Evaluated {
    (Err(wasmtime::Error::new(Stop::NeedsThread)), Ended::default())
}

impl WarmComponent {
    /// `instance` has just been configured. An error says why each evaluation needs a new one.
    pub fn new(
        linked: &Arc<Linked>,
        store: &mut Store<State>,
        instance: Instance,
        environment: &Environment,
    ) -> wasmtime::Result<Self> {
        Saved::of(linked, store, instance).map(|_| Self { linked: Arc::clone(linked), pool: environment.pool() })
    }

    pub fn evaluate(&self, environment: &Environment, mode: ExecutionMode, hook: Hook, call: HookCall) -> Evaluated {
        let is_inline = matches!(mode, ExecutionMode::Inline);
        let mut warm = match self.pool.take() {
            Some(warm) if is_inline && warm.store.data().holds_wasi_handles() => {
                self.keep(warm);
                return needs_thread();
            }
            Some(mut warm) => {
                restart(&mut warm.store, mode);
                warm
            }
            // To make an instance takes longer than a slice, and `configure` may block.
            None if is_inline => return needs_thread(),
            None => {
                tracing::debug!("a policy gets a new instance");
                let mut store = environment.store(mode);
                store.data_mut().log.muted = call.is_for_secret();
                let instance = match self.linked.configured(&mut store) {
                    Ok(instance) => instance,
                    Err(error) => return (Err(error), store.data_mut().end_call()),
                };
                let saved = Saved::of(&self.linked, &mut store, instance).ok();
                Kept::new(Warm { store, instance, saved })
            }
        };

        let Warm { store, instance, saved } = &mut *warm;
        store.data_mut().watch_wasi(is_inline);
        store.data_mut().begin_call(call);
        let returned = self.linked.enter::<Review>(store, *instance, hook.as_str());
        let state = store.data_mut();
        if is_inline && state.has_used_wasi_state() {
            return needs_thread();
        }
        let ended = Ended { hook_call: state.hook_call.take(), log: state.log.take(), elapsed: state.meter.stop() };
        if let (Ok(_), Some(saved)) = (&returned, saved) {
            match saved.restore(store) {
                Ok(()) => self.keep(warm),
                Err(reason) => tracing::debug!("an instance is discarded: {reason:#}"),
            }
        }
        (returned.and_then(|answer| answer.map_err(reported)), ended)
    }

    fn keep(&self, warm: Kept<Warm>) {
        if let Some(bytes) = warm.saved.as_ref().map(Saved::resident_bytes) {
            self.pool.put(warm, bytes);
        }
    }
}
