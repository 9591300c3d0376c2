//! Loading the modules of a WorkloadCheck for the Kueue controller.

use std::sync::Arc;

use futures::future::BoxFuture;
use stile_api::{Invalid, WorkloadCheckSpec};
use stile_gate::Gate;
use stile_kueue::CheckLoader;
use stile_loader::{Loader, in_module, refuse_file};

pub struct InBackground(pub Arc<Loader>);

impl CheckLoader for InBackground {
    fn load(&self, name: String, spec: WorkloadCheckSpec) -> BoxFuture<'static, Result<Gate, Invalid>> {
        let loader = Arc::clone(&self.0);
        Box::pin(async move {
            for (place, module) in spec.checks.iter().enumerate() {
                refuse_file(&module.module).map_err(|invalid| in_module(place, invalid))?;
            }
            let loaded = tokio::task::spawn_blocking(move || loader.gate(&name, &spec)).await;
            loaded.unwrap_or_else(|error| Err(Invalid::new("", error.to_string())))
        })
    }
}
