//! The WorkloadChecks in `-c`, on the Kueue Workloads among the inputs.

use std::sync::Arc;

use anyhow::{Error, Result};
use jiff::Timestamp;
use serde_json::json;
use stile_api::Operation;
use stile_gate::{
    CONTROLLER_NAME, GROUP, Gate, Reserved, Situation, State, Wait, Workload, depend_on_each_other, is_workload,
};
use stile_loader::{Loader, RegistryOptions, Resources};
use stile_object::Query;
use stile_pipeline::{Context, FileContext, Pipeline};
use stile_report::{Checked, ObjectReport};
use stile_values::{Edit, apply};
use tokio::task::block_in_place;

pub struct Gates {
    gates: Vec<(String, Gate)>,
    context: Arc<FileContext>,
    now: Timestamp,
    decided: usize,
}

impl Gates {
    pub fn load(
        resources: &Resources,
        registry: &RegistryOptions,
        context: Arc<FileContext>,
        now: Timestamp,
    ) -> Result<Self> {
        let mut gates = Vec::new();
        if !resources.checks.is_empty() {
            let loader = Loader::for_command(registry)?;
            for check in &resources.checks {
                let gate = block_in_place(|| loader.gate(&check.name, &check.spec));
                gates.push((check.name.clone(), gate.map_err(|invalid| Error::msg(check.explain(&invalid)))?));
            }
        }
        Ok(Self { gates, context, now, decided: 0 })
    }

    pub fn is_empty(&self) -> bool {
        self.gates.is_empty()
    }

    /// Adds the checks to the verdict on a Workload, and leaves it in the context as Kueue would.
    pub async fn decide(&mut self, pipeline: &Pipeline, verdict: &mut ObjectReport<'_>) -> Result<(), String> {
        let head = &verdict.request.head;
        let is_submitted = head.operation != Operation::Delete && head.subresource.is_empty();
        let object = verdict.decision.object.as_deref().or(verdict.request.object.as_deref());
        let Some(object) = object.filter(|object| is_submitted && !self.is_empty() && is_workload(object.root()))
        else {
            return Ok(());
        };
        let outdated = ["/status/conditions", "/status/admissionChecks"].map(|path| Edit::set(path, json!([])));
        let fresh = apply(object.root(), &outdated).map_err(|error| format!("the Workload is malformed: {error}"))?;
        self.decided += 1;
        let generated = format!("{}{:05}", verdict.request.display_name(), self.decided);
        let mut workload = Reserved::new(fresh.root(), (&head.namespace, &generated), &*self.context, self.now)?;
        self.context.store(workload.root(), &head.namespace);

        let mut waits = Vec::new();
        if depend_on_each_other(self.gates.iter().map(|(_, gate)| gate)) {
            for (name, gate) in &self.gates {
                waits.extend(self.ask(gate, &self.admission_checks(name)?, &workload, &[], pipeline).await.wait);
            }
        }
        let mut pending = Vec::new();
        for (name, gate) in &self.gates {
            let siblings = self.admission_checks(name)?;
            let said = self.ask(gate, &siblings, &workload, &waits, pipeline).await;
            workload.set_state(&siblings[0], said.state)?;
            workload.set_in_check(&siblings[0], "podSetUpdates", json!(said.pod_set_updates))?;
            pending.extend((said.state == State::Pending).then(|| siblings[0].clone()));
            verdict.checks.push(Checked { name: name.clone(), verdict: said });
        }
        // As in a cluster, budgets count a Workload from when its nodes are asked for.
        if verdict.checks.iter().any(|checked| checked.verdict.asks_for_nodes()) {
            pending.iter().try_for_each(|check| workload.set_state(check, State::Ready))?;
        }

        let worst = verdict.checks.iter().map(|checked| checked.verdict.state).max();
        let keeps_quota = verdict.decision.allowed() && worst < Some(State::Retry);
        workload.set_condition("QuotaReserved", keeps_quota, self.now)?;
        workload.set_condition("Admitted", keeps_quota && worst == Some(State::Ready), self.now)?;
        self.context.store(workload.root(), &head.namespace);

        // The checks hold in a bypassed namespace too.
        verdict.decision.notes.extend(verdict.decision.skipped.take().map(|why| format!("no policy was asked: {why}")));
        verdict.unjudged_template = None;
        Ok(())
    }

    async fn ask(
        &self,
        gate: &Gate,
        siblings: &[String],
        workload: &Reserved,
        waits: &[Wait],
        pipeline: &Pipeline,
    ) -> stile_gate::CheckResult {
        let context: Arc<dyn Context> = Arc::<FileContext>::clone(&self.context);
        let situation = Situation {
            workload: Workload(workload.root()),
            check: &siblings[0],
            siblings,
            now: self.now,
            objects: &[],
            context: &context,
            pipeline,
        };
        gate.decide_beside(&situation, waits).await
    }

    /// The names under which Workloads in the context record a WorkloadCheck's state. There is at least one.
    fn admission_checks(&self, parameters: &str) -> Result<Vec<String>, String> {
        let all = self.context.lookup(&Query { kind: format!("{GROUP}/AdmissionCheck"), ..Query::default() })?;
        let ours = all.iter().map(|check| check.root()).filter(|check| {
            check.str_at("/spec/controllerName") == Some(CONTROLLER_NAME)
                && check.str_at("/spec/parameters/name") == Some(parameters)
        });
        let names: Vec<String> = ours.filter_map(|check| check.str_at("/metadata/name")).map(Into::into).collect();
        Ok(if names.is_empty() { vec![parameters.to_owned()] } else { names })
    }
}
