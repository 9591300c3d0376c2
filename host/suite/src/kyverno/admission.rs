//! An object's way through a suite's policies, in the order of `kyverno test`.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Map, Value};
use stile_api::{ConfigSpec, Operation, read_typed};
use stile_exemption::{ExemptionSet, GrantKeys};
use stile_loader::Loader;
use stile_object::Request;
use stile_pipeline::{Context, Decision, FileContext, Phase, Pipeline};
use stile_values::Doc;

use super::policies::{Policies, Rule, Stage};
use super::request;
use super::scene::{self, Scene};

/// What some rules of one policy did with an object.
pub struct Found {
    pub request: Request,
    pub decisions: Vec<Arc<Decision>>,
    /// As the policy left it.
    pub object: Value,
    /// Whether Kyverno calls it a skip when these rules change nothing.
    pub must_change: bool,
}

/// What one mutating rule did.
struct Step {
    rule: usize,
    decision: Arc<Decision>,
    object: Value,
}

pub struct Admission<'a> {
    policies: &'a Policies,
    scene: &'a Scene,
    loader: &'a Loader,
    /// By rule and values.
    pipelines: HashMap<(usize, String), Pipeline>,
    /// By object and operation.
    mutations: HashMap<(usize, Option<Operation>), Arc<[Step]>>,
}

impl<'a> Admission<'a> {
    pub fn new(policies: &'a Policies, scene: &'a Scene, loader: &'a Loader) -> Self {
        Self { policies, scene, loader, pipelines: HashMap::new(), mutations: HashMap::new() }
    }

    /// `place` is among the scene's objects, and `rules` are places among the policies' rules.
    pub async fn of(&mut self, place: usize, operation: Option<Operation>, rules: &[usize]) -> Result<Found, String> {
        let (all, original) = (&self.policies.rules, &self.scene.objects[place]);
        let steps = self.mutate(place, operation).await?;
        let after = |is_past: &dyn Fn(&Rule) -> bool| {
            steps.iter().rfind(|step| is_past(&all[step.rule])).map_or(original, |step| &step.object)
        };
        let (mut decisions, mut object) = (Vec::new(), original);
        for &index in rules {
            let rule = &all[index];
            if let Some(step) = steps.iter().find(|step| step.rule == index) {
                decisions.push(Arc::clone(&step.decision));
                // All MutatingPolicies report the object that the last of them left.
                object = after(&|other| {
                    other.stage == rule.stage && (other.policy == rule.policy || rule.stage == Stage::MutatingPolicy)
                });
            } else {
                object = after(&|other| other.stage < rule.stage);
                decisions.push(Arc::new(self.review(index, object, operation).await?));
            }
        }
        Ok(Found {
            request: request::build(self.scene, original, operation, &Map::new())?,
            decisions,
            object: object.clone(),
            must_change: rules.iter().all(|&index| all[index].stage == Stage::Mutate),
        })
    }

    /// The request for an object as the mutating rules leave it, and a rule in a cluster that has it and `sources`.
    pub async fn stored(
        &mut self,
        index: usize,
        place: usize,
        operation: Option<Operation>,
        sources: &[Value],
    ) -> Result<(Request, Pipeline), String> {
        let steps = self.mutate(place, operation).await?;
        let (rule, object) =
            (&self.policies.rules[index], steps.last().map_or(&self.scene.objects[place], |step| &step.object));
        let given = self.scene.values.given(&rule.policy, &rule.name, object);
        let mut context = FileContext::clone(&self.scene.context);
        // A Namespace is there already, with the labels of the suite's values.
        let is_new =
            |object: &&Value| object["kind"] != "Namespace" || context.namespace(scene::identity(object)[3]).is_none();
        let added: Vec<Doc> = Some(object).filter(is_new).into_iter().chain(sources).map(Doc::from).collect();
        context.add_existing(added.iter().map(Doc::root), "default");
        let request = request::build(self.scene, object, operation, &given.request)?;
        Ok((request, self.pipeline(rule, &given.variables, Arc::new(context))?))
    }

    fn pipeline(
        &self,
        rule: &Rule,
        values: &Map<String, Value>,
        context: Arc<FileContext>,
    ) -> Result<Pipeline, String> {
        let settings = [("values", values), ("responses", &self.scene.responses)];
        let loaded = self.policies.with_settings(rule, &settings, &self.scene.images, self.loader)?;
        let config = ConfigSpec { bypass_namespaces: Vec::new(), ..ConfigSpec::default() };
        let exemptions = self.policies.exemptions();
        let pipeline = Pipeline::new(loaded, config, context).with_exemptions(ExemptionSet {
            exemptions,
            keys: GrantKeys::for_preview(),
            now: None,
        });
        Ok(pipeline.as_written())
    }

    async fn mutate(&mut self, place: usize, operation: Option<Operation>) -> Result<Arc<[Step]>, String> {
        if let Some(steps) = self.mutations.get(&(place, operation)) {
            return Ok(Arc::clone(steps));
        }
        let (policies, mut object, mut steps) = (self.policies, self.scene.objects[place].clone(), Vec::new());
        for (rule, _) in policies.rules.iter().enumerate().filter(|(_, rule)| rule.stage.mutates()) {
            let decision = self.review(rule, &object, operation).await?;
            if let Some(mutated) = &decision.object {
                object = read_typed(mutated.root(), "").map_err(|invalid| invalid.to_string())?;
            }
            steps.push(Step { rule, decision: Arc::new(decision), object: object.clone() });
        }
        Ok(Arc::clone(self.mutations.entry((place, operation)).or_insert(steps.into())))
    }

    async fn review(&mut self, index: usize, object: &Value, operation: Option<Operation>) -> Result<Decision, String> {
        let rule = &self.policies.rules[index];
        let given = self.scene.values.given(&rule.policy, &rule.name, object);
        let request = request::build(self.scene, object, operation, &given.request)?;
        let key = (index, Value::Object(given.variables.clone()).to_string());
        if !self.pipelines.contains_key(&key) {
            let pipeline = self.pipeline(rule, &given.variables, Arc::clone(&self.scene.context))?;
            self.pipelines.insert(key.clone(), pipeline);
        }
        let phase = match rule.stage.mutates() {
            true => Phase::Mutate,
            false if rule.verifies_images => Phase::Both,
            false => Phase::Validate,
        };
        Ok(self.pipelines[&key].review(&request, phase, None).await)
    }
}
