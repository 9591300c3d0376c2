//! How a rule stands to those before it: the order of mutations, and `applyRules: One`.

use serde_json::{Value, json};
use stile_api::Invalid;
use stile_values::Node;

use super::autogen::Family;
use super::check::{fields, read_check};
use super::context::Needs;
use super::filter::Block;
use super::kind::KindSelector;
use super::selection::select;
use super::{CEL, OLDER_GROUP, given, policy_name, writing};
use crate::resource::{group_and_kind, text};

#[derive(Default)]
pub struct Earlier {
    /// For a rule that mutates.
    pub order: i32,
    /// The settings of the rules that keep it from applying, if they apply.
    rules: Vec<Value>,
    pub needs: Needs,
}

impl Earlier {
    pub fn of(policy: Node<'_>, before: &[String], rule: &str, documents: &[Node<'_>]) -> Result<Self, Invalid> {
        let action = action_of(policy.at(rule).unwrap_or(Node::NULL));
        let is_alike = |other: Node<'_>| given(other, &format!("/{action}")).is_some() && !writing::writes(other);
        let alike: Vec<_> = before.iter().filter(|other| policy.at(other).is_some_and(is_alike)).collect();
        let order = |place: usize| (first_order(policy, documents) + place).try_into().unwrap_or(i32::MAX);
        let mut earlier = Self::default();
        match text(policy, "/spec/applyRules") {
            "" | "All" if action == "mutate" => return Ok(Self { order: order(alike.len()), ..earlier }),
            "" | "All" => return Ok(earlier),
            // Only before they have run can it be seen whether they change the object.
            "One" => earlier.order = order(later_mutations(policy).saturating_sub(alike.len())),
            _ => return Err(Invalid::new("/spec/applyRules", "applyRules is All or One")),
        }
        for other in alike {
            if given(policy, &format!("{other}/celPreconditions")).is_some() {
                let problem = "with applyRules: One, no rule is supported after one with celPreconditions";
                return Err(Invalid::new(format!("{other}/celPreconditions"), problem));
            }
            let check = read_check(policy, other, true)?;
            let mut settings = check.settings;
            if check.module == CEL {
                settings = settings["kyvernoRule"].take();
                settings["validate"] = json!({"deny": {}});
            }
            for (key, block) in fields(policy, other, &["match", "exclude"])? {
                settings[key] = block;
            }
            let [wanted, excluded] = ["match", "exclude"].map(|key| Block::read(policy, &format!("{other}/{key}")));
            let (wanted, excluded) = (wanted?, excluded?);
            // Matching is all left to the module here, a namespaceSelector included.
            let filters = || wanted.filters.iter().chain(&excluded.filters);
            let namespaces = filters().any(|filter| filter.resources.namespace_selector.is_some());
            let lookups = select(&wanted, &excluded, None, true).lookups;
            let lookups = lookups.into_iter().chain(namespaces.then_some("core/Namespace"));
            earlier.needs.lookups.extend(lookups.map(String::from));
            earlier.needs.extend(Needs::of(policy, other, documents)?);
            earlier.rules.push(settings);
        }
        Ok(earlier)
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    /// For `unless`.
    pub fn settings(&self, family: Option<&Family>) -> Value {
        let for_family = |rule: &Value| {
            let family = family?;
            let mut rule = family.rewrite_rule(rule);
            let kinds: Value = family.controllers.iter().map(|(_, kind)| *kind).collect();
            rule.get_mut("exclude").map(|block| replace_pods(block, &kinds));
            replace_pods(&mut rule["match"], &kinds).then_some(rule)
        };
        self.rules.iter().map(|rule| for_family(rule).unwrap_or_else(|| rule.clone())).collect()
    }
}

/// Kyverno runs the rules of each action apart from the others.
pub fn action_of(rule: Node<'_>) -> &'static str {
    ["mutate", "verifyImages"]
        .into_iter()
        .find(|action| given(rule, &format!("/{action}")).is_some())
        .unwrap_or("validate")
}

/// Kyverno runs all of one policy's rules before the next policy's. Within one order, Stile goes by name.
fn first_order(policy: Node<'_>, documents: &[Node<'_>]) -> usize {
    let prefix = |policy| policy_name(policy, "") + ".";
    let policies = documents.iter().copied().filter(|other| group_and_kind(*other).0 == OLDER_GROUP);
    let own = prefix(policy);
    policies.filter(|other| later_mutations(*other) > 0 && prefix(*other) < own).map(later_mutations).sum()
}

/// How many rules mutate, besides the first.
fn later_mutations(policy: Node<'_>) -> usize {
    let rules = policy.at("/spec/rules").unwrap_or(Node::NULL).items();
    rules.filter(|rule| given(*rule, "/mutate").is_some()).count().saturating_sub(1)
}

/// Puts `kinds` in place of each list of kinds that has Pod, and says whether there was one.
fn replace_pods(block: &mut Value, kinds: &Value) -> bool {
    let is_pod = |kind: &Value| {
        kind.as_str().and_then(|kind| KindSelector::try_from(kind.to_owned()).ok()).is_some_and(|kind| kind.is_pod())
    };
    if let Some(own) =
        block.pointer_mut("/resources/kinds").filter(|own| own.as_array().is_some_and(|all| all.iter().any(is_pod)))
    {
        *own = kinds.clone();
        return true;
    }
    let mut has_pods = false;
    for list in ["any", "all"] {
        for filter in block.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            has_pods |= replace_pods(filter, kinds);
        }
    }
    has_pods
}
