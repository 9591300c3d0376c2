//! `matchConstraints`, as the stored objects that a policy is reconciled for.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use stile_api::Invalid;
use stile_values::{Doc, Node};

use crate::kyverno::validating::{self, CONSTRAINTS, RULES};
use crate::kyverno::{context, home, read};
use crate::resource::{only_fields, text};
use crate::{cel, rules};

const STORED: [&str; 3] = ["CREATE", "UPDATE", "DELETE"];

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub api_groups: Vec<String>,
    pub resources: Vec<String>,
    #[serde(default)]
    pub operations: Vec<String>,
    #[serde(default)]
    pub resource_names: Vec<String>,
    #[serde(flatten)]
    pub others: Map<String, Value>,
}

pub struct Triggers<'p> {
    policy: Node<'p>,
    path: &'static str,
    rules: Vec<Rule>,
    excluded: Vec<Rule>,
}

impl<'p> Triggers<'p> {
    /// Each of the operations in the rules at `path` is an event.
    pub fn of_changes(policy: Node<'p>, path: &'static str) -> Result<Self, Invalid> {
        let listed: Vec<Rule> = read(policy, &format!("{path}/resourceRules"))?;
        if listed.is_empty() {
            return Err(Invalid::new(format!("{path}/resourceRules"), "list at least one rule"));
        }
        let mut rules = Vec::new();
        for (at, rule) in listed.iter().enumerate() {
            rules.extend(rule.stored().map_err(|problem| Invalid::new(format!("{path}/resourceRules/{at}"), problem))?);
        }
        Ok(Self { policy, path, rules, excluded: read(policy, &format!("{path}/excludeResourceRules"))? })
    }

    /// Every stored object counts, whatever the operations say.
    pub fn of_objects(policy: Node<'p>, path: &'static str) -> Result<Self, Invalid> {
        let mut triggers = Self::of_changes(policy, path)?.always();
        triggers.excluded.iter_mut().for_each(|rule| rule.operations = vec!["*".into()]);
        Ok(triggers)
    }

    /// The host shows a stored object as its CREATE.
    pub fn always(mut self) -> Self {
        self.rules.iter_mut().for_each(|rule| rule.operations = vec!["CREATE".into()]);
        self
    }

    /// For each rule, whether it lists an operation.
    pub fn listing<'t>(&'t self, operation: &'t str) -> impl Iterator<Item = bool> + 't {
        self.rules.iter().map(move |rule| rule.operations.iter().any(|own| own == operation))
    }

    /// As entries of `capabilities.write`.
    pub fn kinds(&self) -> Result<BTreeSet<String>, Invalid> {
        let named = self.rules.iter().flat_map(Rule::named).map(|(group, resource)| {
            check_named(group, resource, &format!("{}/resourceRules", self.path))?;
            Ok(context::capability(group, resource))
        });
        named.collect()
    }

    /// The spec of a ClusterWasmPolicy.
    pub fn spec(&self, mut settings: Value, reconcile: Value, writes: BTreeSet<String>) -> Result<Value, Invalid> {
        check_no_requester(&settings, "/spec")?;
        let named = self.policy.all_at(&format!("{}/resourceRules/*/resources/*", self.path));
        let names_status = named.into_iter().filter_map(Node::as_str).any(|name| name.contains('/'));
        if reconcile["when"] == "onChange" && !names_status && self.listing("UPDATE").any(|is_listed| is_listed) {
            settings["ignoreStatusChanges"] = true.into();
        }
        // A stored object has every version, so `matchPolicy` is left out.
        let selector = |name: &str| read::<Value>(self.policy, &format!("{}/{name}", self.path));
        let plain = Doc::from(json!({
            "kind": text(self.policy, "/kind"),
            "metadata": {"namespace": home(self.policy)},
            "spec": {"matchConstraints": {
                "resourceRules": self.rules,
                "excludeResourceRules": self.excluded,
                "namespaceSelector": selector("namespaceSelector")?,
                "objectSelector": selector("objectSelector")?,
            }},
        }));
        let rules = rules::read(plain.root(), RULES)?;
        let mut spec = validating::spec(plain.root(), &rules, settings)?;
        if let Some(fields) = spec.as_object_mut() {
            fields.retain(|key, _| !["existing", "onError"].contains(&key.as_str()));
        }
        // Conditions that were written for another version could find a field missing, and delete for that.
        let takes_any_version = spec["settings"].get("delete").is_none();
        spec["match"]["resourceRules"] = json!(rules::resource_rules(&rules, takes_any_version));
        spec["reconcile"] = reconcile;
        spec["capabilities"]["write"] = json!(writes);
        Ok(spec)
    }
}

impl Rule {
    /// Each group and resource.
    pub fn named(&self) -> impl Iterator<Item = (&str, &str)> {
        let groups = self.api_groups.iter();
        groups.flat_map(move |group| self.resources.iter().map(move |resource| (group.as_str(), resource.as_str())))
    }

    /// In terms of changes to stored objects. A write to `status` is an UPDATE.
    fn stored(&self) -> Result<Vec<Self>, String> {
        if self.operations.iter().any(|operation| operation == "CONNECT") {
            return Err("CONNECT stores nothing, so it cannot be a trigger".into());
        }
        let mut own = Self { resources: Vec::new(), ..self.clone() };
        if self.operations.iter().any(|operation| operation == "*") {
            own.operations = STORED.map(String::from).into();
        }
        let mut of_status = Self { operations: vec!["UPDATE".into()], ..own.clone() };
        for name in &self.resources {
            match name.split_once('/').unwrap_or((name.as_str(), "*")) {
                (resource, "*") => own.resources.push(resource.into()),
                (resource, "status") => of_status.resources.push(resource.into()),
                _ => return Err(format!("the subresource {name} is no stored object, so it cannot be a trigger")),
            }
        }
        Ok([own, of_status].into_iter().filter(|rule| !rule.resources.is_empty()).collect())
    }
}

pub fn check_constraints(policy: Node<'_>) -> Result<(), Invalid> {
    only_fields(policy, "/spec/matchConstraints", &CONSTRAINTS)
}

pub fn check_named(group: &str, resource: &str, path: &str) -> Result<(), Invalid> {
    if group.contains('*') || resource.contains('*') {
        return Err(Invalid::new(path, "name each API group and resource that the policy writes, without a wildcard"));
    }
    Ok(())
}

pub fn check_no_requester(settings: &Value, path: &str) -> Result<(), Invalid> {
    let reads_user = cel::all_in(settings).iter().any(|expression| expression.contains("userInfo"));
    if reads_user || cel::references_in(settings).any(|rest| rest.starts_with("authorizer")) {
        let problem = "it reads request.userInfo, and a policy that writes to the cluster runs without a requester";
        return Err(Invalid::new(path, problem));
    }
    Ok(())
}

/// Whether each run may give another answer, which would be written again for ever.
pub fn varies(settings: &Value) -> bool {
    cel::references_in(settings)
        .any(|rest| ["time.now", "random(", "random."].iter().any(|call| rest.starts_with(call)))
}

pub fn is_enabled(policy: Node<'_>, option: &str) -> Result<Option<bool>, Invalid> {
    let path = format!("/spec/evaluation/{option}");
    only_fields(policy, &path, &["enabled"])?;
    read(policy, &format!("{path}/enabled"))
}
