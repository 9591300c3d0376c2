//! The `review` resource: the request going in, and the findings coming out.

use std::sync::Arc;

use stile_api::{Capabilities, Description, Hook, Operation};
use stile_object::Request;
use stile_pipeline::{Basis, Context, Failure, FailureKind, Finding, Findings};
use stile_values::{Doc, Edit, Node, pointer};
use wasmtime::component::Resource;

use super::bindings::stile::policy::admission;
use super::{Review, images, lookup};
use crate::bounded;
use crate::call::{MAX_MESSAGE_BYTES, State};
use crate::meter::Stop;

/// More than the 3 MiB that the API server takes in one object.
pub(crate) const MAX_OUTPUT_BYTES: usize = 4 << 20;
/// What the host spends on a finding besides its text.
const BYTES_PER_FINDING: usize = 96;
const MAX_PATH_BYTES: usize = 4096;

pub(crate) fn too_much_output() -> Failure {
    Failure::new(FailureKind::Output, "its output is larger than the limit of 4 MiB")
}

pub(crate) struct HookCall {
    hook: Hook,
    request: Request,
    pub(super) description: Arc<Description>,
    pub(super) allowed: Arc<Capabilities>,
    pub(super) context: Arc<dyn Context>,
    pub findings: Findings,
    pub has_found_secret: bool,
    output_bytes: usize,
}

impl HookCall {
    pub fn new(
        hook: Hook,
        request: Request,
        description: Arc<Description>,
        allowed: Arc<Capabilities>,
        context: Arc<dyn Context>,
    ) -> Self {
        Self {
            hook,
            request,
            description,
            allowed,
            context,
            findings: Findings::default(),
            has_found_secret: false,
            output_bytes: 0,
        }
    }

    fn read<T>(&mut self, pointer: String, form: impl FnOnce(Node<'_>) -> T) -> Option<T> {
        let value = self.request.read_at(&pointer, form);
        // Only an update is compared with what was there before.
        if self.hook == Hook::Validate && self.request.head.operation == Operation::Update {
            self.findings.reads.fetch(pointer);
        }
        value
    }

    /// Admits one finding of `bytes`, of a sort that only `hook` may make.
    fn admit(&mut self, hook: Hook, path: &str, bytes: usize) -> wasmtime::Result<()> {
        self.output_bytes += BYTES_PER_FINDING + path.len() + bytes;
        if self.output_bytes > MAX_OUTPUT_BYTES {
            return Err(wasmtime::Error::new(Stop::Failed(too_much_output())));
        }
        let problem = match hook {
            Hook::Mutate if self.hook != hook => &format!("{} cannot change the object", self.hook.as_str()),
            Hook::Validate if self.hook != hook => &format!("{} cannot report a violation", self.hook.as_str()),
            Hook::Check if self.hook != hook => &format!("{} cannot answer for a Workload", self.hook.as_str()),
            _ if path.len() > MAX_PATH_BYTES => "its output has a path longer than the limit of 4096 bytes",
            _ if pointer::segments(path).is_none() => {
                "its output has a path that is no JSON Pointer, such as /spec/replicas"
            }
            _ => return Ok(()),
        };
        Err(Stop::error(FailureKind::Output, problem))
    }

    fn write(&mut self, path: String, json: &str, edit: fn(String, Doc) -> Edit) -> wasmtime::Result<()> {
        self.admit(Hook::Mutate, &path, json.len())?;
        let value = Doc::parse(json)
            .map_err(|error| Stop::error(FailureKind::Patch, format!("its change is invalid: {path}: {error}")))?;
        self.findings.edits.push(edit(path, value));
        Ok(())
    }
}

fn no_review() -> wasmtime::Error {
    wasmtime::Error::msg("there is no review yet")
}

impl State {
    fn hook_call(&mut self) -> wasmtime::Result<&mut HookCall> {
        self.hook_call.as_mut().ok_or_else(no_review)
    }

    fn lookup(&mut self, query: &str) -> wasmtime::Result<Doc> {
        // What it finds may be a Secret, and what it logs is then not safe to keep.
        self.log.muted |= self.hook_call()?.allowed.lookup.iter().any(|pattern| pattern.matches("", "Secret"));
        lookup::find(self.hook_call()?, query)
    }
}

impl admission::Host for State {}

impl admission::HostReview for State {
    fn json(&mut self, _: Resource<Review>, pointer: String) -> wasmtime::Result<Option<String>> {
        Ok(self.hook_call()?.read(pointer, |node| node.to_json()))
    }

    fn flat(&mut self, _: Resource<Review>, pointer: String) -> wasmtime::Result<Option<Vec<u8>>> {
        Ok(self.hook_call()?.read(pointer, |node| node.flat().to_vec()))
    }

    fn violation(&mut self, _: Resource<Review>, rule: String, path: String, message: String) -> wasmtime::Result<()> {
        let hook_call = self.hook_call()?;
        hook_call.admit(Hook::Validate, &path, message.len())?;
        // Rule ids become metric labels, so they must come from a fixed set.
        if !hook_call.description.rules.iter().any(|known| known.id == rule) {
            let rule = bounded(rule, 64);
            return Err(Stop::error(
                FailureKind::Output,
                format!("it reported the rule {rule:?}, which is not among its rules"),
            ));
        }
        hook_call.findings.violations.push(Finding { rule, path, message: bounded(message, MAX_MESSAGE_BYTES) });
        Ok(())
    }

    fn rests_on(&mut self, _: Resource<Review>, json: String) -> wasmtime::Result<()> {
        let hook_call = self.hook_call()?;
        hook_call.admit(Hook::Validate, "", json.len())?;
        let basis = Basis::parse(&json)
            .map_err(|error| Stop::error(FailureKind::Output, format!("what it rests on is malformed: {error}")))?;
        hook_call.findings.reads.declare(hook_call.findings.violations.len(), basis);
        Ok(())
    }

    fn set(&mut self, _: Resource<Review>, path: String, json: String) -> wasmtime::Result<()> {
        self.hook_call()?.write(path, &json, |path, value| Edit::Set { path, value })
    }

    fn insert(&mut self, _: Resource<Review>, path: String, json: String) -> wasmtime::Result<()> {
        self.hook_call()?.write(path, &json, |path, value| Edit::Insert { path, value })
    }

    fn remove(&mut self, _: Resource<Review>, path: String) -> wasmtime::Result<()> {
        let hook_call = self.hook_call()?;
        hook_call.admit(Hook::Mutate, &path, 0)?;
        hook_call.findings.edits.push(Edit::Remove { path });
        Ok(())
    }

    fn lookup_json(&mut self, _: Resource<Review>, query: String) -> wasmtime::Result<String> {
        Ok(self.lookup(&query)?.to_string())
    }

    fn lookup_flat(&mut self, _: Resource<Review>, query: String) -> wasmtime::Result<Vec<u8>> {
        Ok(self.lookup(&query)?.root().flat().to_vec())
    }

    fn verify_image(
        &mut self,
        _: Resource<Review>,
        image: String,
        signers: String,
    ) -> wasmtime::Result<Result<String, String>> {
        let hook_call = self.hook_call.as_ref().ok_or_else(no_review)?;
        images::verify(&*self.sandbox.0.images, hook_call, &self.meter, &image, &signers)
    }

    fn answer(&mut self, _: Resource<Review>, json: String) -> wasmtime::Result<()> {
        let hook_call = self.hook_call()?;
        hook_call.admit(Hook::Check, "", json.len())?;
        let answer = Doc::parse(json)
            .map_err(|error| Stop::error(FailureKind::Output, format!("its answer is malformed: {error}")))?;
        hook_call.findings.answer = Some(answer);
        Ok(())
    }

    fn log(&mut self, _: Resource<Review>, message: String) -> wasmtime::Result<()> {
        self.log.write_line(&message);
        Ok(())
    }

    fn drop(&mut self, _: Resource<Review>) -> wasmtime::Result<()> {
        Ok(())
    }
}
