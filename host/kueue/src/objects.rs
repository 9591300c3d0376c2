//! The objects that modules want: made for one reservation of one Workload, and deleted after it.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use stile_api::ModuleRef;
use stile_gate::{Gate, State, Workload, is_provisioning_request, text};
use stile_kube::owned::{Owned, annotation};
use stile_kube::{Api, Changes, Error};
use stile_values::{Doc, Node};

/// Its value is the Workload's uid.
const WORKLOAD_LABEL: &str = "stile.dev/workload-uid";
const CHECK: &str = "stile.dev/check";
/// One of [`module_names`].
const MODULE: &str = "stile.dev/module";
/// Its time.
const RESERVATION: &str = "stile.dev/reservation";

/// The objects of all Workloads, by check, module and reservation.
pub(crate) struct ModuleObjects {
    pub owned: Owned,
}

/// A request that was provisioned for an earlier reservation must not pass for this one's.
fn is_current(object: Node<'_>, workload: Workload<'_>) -> bool {
    workload.check(annotation(object, CHECK)).is_some()
        && workload.reserved_since() == Some(annotation(object, RESERVATION))
}

/// What each module's objects are filed under. It stays the same when the module is upgraded, or moves in the list.
pub(crate) fn module_names(gate: &Gate) -> Vec<String> {
    let mut seen = HashMap::<String, usize>::new();
    let name = |module: &ModuleRef| {
        let source = match module {
            ModuleRef::Oci(image) => format!("oci://{}/{}", image.registry(), image.path()),
            other => other.to_string(),
        };
        let count = seen.entry(source.clone()).and_modify(|count| *count += 1).or_insert(1);
        if *count == 1 { source } else { format!("{source}#{count}") }
    };
    gate.modules.iter().map(|module| &module.spec.module).map(name).collect()
}

impl ModuleObjects {
    pub fn new(api: &Api, changes: &Changes) -> Self {
        Self { owned: Owned::new(api, changes, WORKLOAD_LABEL) }
    }

    /// Whether nodes have been asked for under its present reservation.
    pub fn has_provisioning_request(&self, workload: Workload<'_>) -> bool {
        self.owned.of(workload.0).iter().map(|object| object.root()).any(|object| {
            is_provisioning_request(object.str_at("/apiVersion"), object.str_at("/kind"))
                && is_current(object, workload)
        })
    }

    /// Changes when any of a Workload's objects does.
    pub fn versions(&self, workload: Workload<'_>) -> Vec<String> {
        self.owned
            .of(workload.0)
            .iter()
            .map(|object| text(object.root(), "/metadata/resourceVersion").to_owned())
            .collect()
    }

    /// Those of each of a check's modules, once [`Self::clear_stale`] has run. It deletes those of former modules.
    pub async fn of_modules(
        &self,
        workload: Workload<'_>,
        check: &str,
        modules: &[String],
    ) -> Result<Vec<Vec<Arc<Doc>>>, Error> {
        let mut sorted = vec![Vec::new(); modules.len()];
        for object in self.owned.of(workload.0).into_iter().filter(|object| annotation(object.root(), CHECK) == check) {
            match modules.iter().position(|module| module == annotation(object.root(), MODULE)) {
                Some(place) => sorted[place].push(object),
                // The pod set updates of a Ready check cannot change, and may name it.
                None if workload.state(check) == State::Ready => {}
                None => self.owned.delete(object.root()).await?,
            }
        }
        Ok(sorted)
    }

    /// Deletes those of other reservations, and of checks that the Workload no longer has.
    pub async fn clear_stale(&self, workload: Workload<'_>) -> Result<(), Error> {
        for object in self.owned.of(workload.0) {
            if !is_current(object.root(), workload) {
                self.owned.delete(object.root()).await?;
            }
        }
        Ok(())
    }

    /// Makes a module's objects be `wanted`, and says whether any was replaced.
    pub async fn settle(
        &self,
        workload: Workload<'_>,
        check: &str,
        module: &str,
        existing: &[Arc<Doc>],
        wanted: &[Value],
    ) -> Result<bool, Error> {
        let reservation = workload.reserved_since().unwrap_or_default();
        let notes = [(CHECK, check), (MODULE, module), (RESERVATION, reservation)];
        self.owned.apply(workload.0, existing, wanted, &notes).await
    }
}
