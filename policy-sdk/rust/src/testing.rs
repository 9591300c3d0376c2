//! Runs a policy's hooks natively, for `cargo test`. Matching, modes, capabilities and the schema
//! checks belong to the host, and do not run here.

use std::cell::RefCell;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stile_values::{Doc, Edit, apply};

use crate::policy::Hook;
use crate::review::Host;
use crate::{Check, Error, Policy, Result, Review};

/// A violation that a hook reported.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The rule's id.
    pub rule: String,
    /// A JSON Pointer into the object.
    pub path: String,
    /// What the policy said.
    pub message: String,
}

/// An AdmissionRequest, or what `check` reads. A bare object converts to its CREATE.
#[derive(Clone, Debug)]
pub struct Request(Value);

impl Request {
    /// The CREATE of `object`.
    pub fn create(object: Value) -> Self {
        let namespace = object.pointer("/metadata/namespace").cloned().unwrap_or_else(|| "default".into());
        Self(json!({"operation": "CREATE", "namespace": namespace, "object": object}))
    }

    /// The UPDATE of `old` to `object`.
    pub fn update(old: Value, object: Value) -> Self {
        Self::create(object).with("operation", "UPDATE".into()).with("oldObject", old)
    }

    /// Sets any field of the request, such as `userInfo` or, for `check`, `now`.
    #[must_use]
    pub fn with(mut self, key: &str, value: Value) -> Self {
        self.0[key] = value;
        self
    }

    fn for_check(mut self) -> Self {
        let pod_sets = self.0["object"]["spec"]["podSets"].as_array().into_iter().flatten();
        let pod_sets = pod_sets.map(|pod_set| with_defaults(pod_set.clone(), json!({"name": "main", "count": 1})));
        let defaults = json!({
            "podSets": pod_sets.collect::<Value>(),
            "now": "2030-01-01T00:00:00Z",
            "attempt": 1,
            "state": "pending",
            "admitted": false,
            "check": "check",
            "siblings": [self.0.get("check").unwrap_or(&json!("check"))],
        });
        self.0 = with_defaults(self.0, defaults);
        self
    }
}

fn with_defaults(given: Value, mut defaults: Value) -> Value {
    if let (Value::Object(all), Value::Object(given)) = (&mut defaults, given) {
        all.extend(given);
    }
    defaults
}

impl From<Value> for Request {
    fn from(object: Value) -> Self {
        Self::create(object)
    }
}

/// A policy with its settings.
pub struct Configured<S: 'static> {
    policy: Policy<S>,
    settings: S,
}

impl<S: DeserializeOwned + JsonSchema> Policy<S> {
    /// Reads `settings` as the policy would at load.
    pub fn with_settings(self, settings: Value) -> Result<Configured<S>> {
        Ok(Configured { settings: self.read_settings(&settings.to_string())?, policy: self })
    }
}

impl<S> Configured<S> {
    /// The violations that `validate` reports.
    pub fn validate(&self, request: impl Into<Request>) -> Result<Vec<Violation>> {
        let host = self.run(self.policy.validate, request.into())?;
        if !host.edits.borrow().is_empty() {
            return Err(Error::new("validate cannot change the object"));
        }
        let violations = host.violations.into_inner();
        match violations.iter().find(|found| !self.policy.rules.iter().any(|(id, _)| *id == found.rule)) {
            Some(found) => Err(Error(format!("rule \"{}\" is not among the policy's rules", found.rule))),
            None => Ok(violations),
        }
    }

    /// The object after `mutate`.
    pub fn mutate(&self, request: impl Into<Request>) -> Result<Value> {
        let host = self.run(self.policy.mutate, request.into())?;
        if !host.violations.borrow().is_empty() {
            return Err(Error::new("mutate cannot report a violation"));
        }
        let object = host.request.root().get("object").ok_or_else(|| Error::new("the request has no object"))?;
        let edits: Vec<Edit> = host.edits.take().into_iter().collect::<Result<_>>()?;
        Ok(Value::deserialize(apply(object, &edits)?.root())?)
    }

    /// The answer of `check` for a Workload, as the JSON that `wit/policy.wit` specifies.
    ///
    /// Unless [`Request::with`] says otherwise, `podSets` are those of the Workload's spec, `now` is
    /// `2030-01-01T00:00:00Z`, and it is pending in its first attempt at a check named `check`.
    pub fn check(&self, request: impl Into<Request>) -> Result<Value> {
        let host = TestHost::new(request.into().for_check());
        let answer = declared(self.policy.check)?(&self.settings, &Check::new(&host))?;
        Ok(serde_json::to_value(answer)?)
    }

    /// The answer of `reconcile` for a trigger, as the JSON that `wit/policy.wit` specifies.
    pub fn reconcile(&self, request: impl Into<Request>) -> Result<Value> {
        let host = TestHost::new(request.into());
        Ok(serde_json::to_value(declared(self.policy.reconcile)?(&self.settings, &Review::new(&host))?)?)
    }

    fn run(&self, hook: Option<Hook<S>>, request: Request) -> Result<TestHost> {
        let host = TestHost::new(request);
        declared(hook)?(&self.settings, &Review::new(&host))?;
        Ok(host)
    }
}

fn declared<H>(hook: Option<H>) -> Result<H> {
    hook.ok_or_else(|| Error::new("the policy does not have this hook"))
}

struct TestHost {
    request: Doc,
    violations: RefCell<Vec<Violation>>,
    edits: RefCell<Vec<Result<Edit>>>,
}

impl TestHost {
    fn new(request: Request) -> Self {
        Self { request: request.0.into(), violations: RefCell::default(), edits: RefCell::default() }
    }

    fn edit(&self, json: &str, make: impl FnOnce(Doc) -> Edit) {
        self.edits.borrow_mut().push(Doc::parse(json).map(make).map_err(Error::new));
    }
}

impl Host for TestHost {
    fn flat(&self, pointer: &str) -> Option<Vec<u8>> {
        Some(self.request.root().at(pointer)?.flat().to_vec())
    }

    fn violation(&self, rule: &str, path: &str, message: &str) {
        self.violations.borrow_mut().push(Violation { rule: rule.into(), path: path.into(), message: message.into() });
    }

    // Only the host compares an update with the stored object.
    fn rests_on(&self, _: &str) {}

    fn set(&self, path: &str, json: &str) {
        self.edit(json, |value| Edit::Set { path: path.into(), value });
    }

    fn insert(&self, path: &str, json: &str) {
        self.edit(json, |value| Edit::Insert { path: path.into(), value });
    }

    fn remove(&self, path: &str) {
        self.edits.borrow_mut().push(Ok(Edit::Remove { path: path.into() }));
    }

    fn lookup(&self, _: &str) -> Result<Vec<u8>> {
        Err(Error::new("a lookup needs the host; test it with `stile test`"))
    }

    fn verify_image(&self, _: &str, _: &str) -> Result<Result<String, String>> {
        Err(Error::new("a signature check needs the host; test it with `stile test`"))
    }

    fn attestations(&self, image: &str, signers: &str) -> Result<Result<String, String>> {
        self.verify_image(image, signers)
    }

    fn image_metadata(&self, _: &str) -> Result<Result<String, String>> {
        Err(Error::new("reading a registry needs the host; test it with `stile test`"))
    }

    fn schema_of(&self, _: &str, _: &str, _: &str) -> Option<String> {
        None
    }

    fn schema(&self, _: &str) -> Option<String> {
        None
    }

    fn authorize(&self, _: &str) -> Result<String> {
        Err(Error::new("an access review needs the host; test it with `stile test`"))
    }

    fn time_zone(&self, _: &str) -> Option<Vec<u8>> {
        None
    }

    fn audit_annotation(&self, _: &str, _: &str) {}

    fn log(&self, message: &str) {
        eprintln!("{message}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::NoSettings;

    fn no_privilege(_: &NoSettings, review: &Review<'_>) -> Result {
        for container in review.pod()?.containers()? {
            let privileged = container.get("securityContext").get("privileged");
            if privileged.bool()? == Some(true) {
                review.violation("privileged", &privileged, container.name());
            }
        }
        Ok(())
    }

    fn label(_: &NoSettings, review: &Review<'_>) -> Result {
        let labels = review.object().get("metadata").get("labels");
        review.remove(&labels.get("old"))?;
        review.set_default(&labels.get("example.com/a~b"), review.namespace()?)
    }

    crate::policy! { settings: NoSettings, rules: [("privileged", "")], validate: no_privilege, mutate: label }

    fn validate(object: Value) -> Result<Vec<Violation>> {
        POLICY.with_settings(json!({}))?.validate(object)
    }

    #[test]
    fn violations_carry_the_path_in_a_pod_or_a_template() {
        let spec = json!({"containers": [{}], "ephemeralContainers": [{"securityContext": {"privileged": true}}]});
        let path = "/spec/ephemeralContainers/0/securityContext/privileged";
        assert_eq!(validate(json!({"spec": spec})).unwrap()[0].path, path);
        let deployment = json!({"spec": {"template": {"spec": spec}}});
        assert_eq!(validate(deployment).unwrap()[0].path, format!("/spec/template{path}"));
    }

    #[test]
    fn what_cannot_be_read_is_an_error_and_not_an_allow() {
        let error = |spec| validate(json!({"spec": spec})).unwrap_err().to_string();
        assert_eq!(
            error(json!({"containers": [{"securityContext": {"privileged": "true"}}]})),
            "cannot read spec.containers[0].securityContext.privileged: expected a boolean, found a string"
        );
        assert!(error(json!({"containers": [{"securityContext": []}]})).contains("expected a map, found a list"));
        assert!(error(json!({"containers": {}})).contains("expected a list, found a map"));
        assert!(error(json!({"ports": []})).contains("this policy is for Pods"));
    }

    #[test]
    fn changes_apply_after_the_hook() {
        let policy = POLICY.with_settings(json!({})).unwrap();
        let expected = json!({"metadata": {"labels": {"example.com/a~b": "default"}}});
        assert_eq!(policy.mutate(json!({})).unwrap(), expected);
        assert_eq!(policy.mutate(json!({"metadata": {"labels": {"old": ""}}})).unwrap(), expected);
    }

    #[test]
    fn the_settings_schema_refuses_unknown_keys_at_every_level() {
        #[derive(JsonSchema)]
        #[expect(dead_code)]
        struct Outer {
            inner: Option<Vec<Inner>>,
        }
        #[derive(JsonSchema)]
        #[expect(dead_code)]
        struct Inner {
            name: String,
        }
        let schema = crate::schema::of::<Outer>().to_value();
        assert_eq!(schema["additionalProperties"], false);
        assert_eq!(schema["properties"]["inner"]["items"]["additionalProperties"], false);
    }
}
