//! The modules of a policy, compiled once and then evaluated.

use std::collections::BTreeSet;

use stile_policy::{Basis, Error, Result, Review};
use stile_rego::{Plan, Value, functions, parse, reach};

use crate::input::{self, Input};
use crate::inventory::Inventory;
use crate::{Source, Version};

pub struct Program {
    plan: Plan,
    input: Input,
    inventory: Option<Inventory>,
    pub basis: Basis,
}

impl Program {
    pub fn compile(source: Source) -> Result<Self> {
        let is_v1 = source.version == Version::V1;
        let mut modules = vec![parse("rego".into(), &source.rego, is_v1)?];
        for (index, lib) in source.libs.iter().enumerate() {
            modules.push(parse(format!("libs[{index}]"), lib, is_v1)?);
        }
        let head = if is_v1 { r#"violation contains {"msg": msg} if"# } else { r#"violation[{"msg": msg}]"# };
        let plan = Plan::compile(&modules, "violation").map_err(|error| {
            if error.lacks_entry() {
                Error::new(format!("{error}; it must define that set, with rules that start `{head}`"))
            } else {
                Error::new(error)
            }
        })?;
        let reach = reach::of(&modules);
        functions::prepare_patterns(&reach.patterns, &source.parameters)?;
        let inventory = Inventory::new(&reach.paths, source.inventory.as_deref())?;
        let (input, basis) = (Input::new(&reach.paths, &source), input::basis(&reach.paths));

        // Regular expressions that the rules put together from the parameters become part of the configured state.
        _ = plan.evaluate(input.without_review(), None);
        Ok(Self { plan, input, inventory, basis })
    }

    /// The message of each.
    pub fn violations(&self, review: &Review<'_>) -> Result<Vec<String>> {
        let inventory = self.inventory.as_ref().map(|inventory| inventory.fetch(review)).transpose()?;
        let found = self.plan.evaluate(self.input.of(review)?, inventory)?;
        let members: Vec<&Value<'_>> = match &found {
            None => Vec::new(),
            Some(Value::Set(members)) => members.iter().collect(),
            // What `violation[x] if ...` defines in Rego v1.
            Some(Value::Object(entries)) => {
                entries.iter().filter(|(_, is)| !matches!(is, Value::Bool(false))).map(|(key, _)| key).collect()
            }
            Some(_) => return Err(Error::new("`violation` is not a set")),
        };
        // Gatekeeper keeps these two fields of a member, and passes over one that has no `msg`.
        let [message, details] = ["msg", "details"].map(Value::Str);
        let distinct: BTreeSet<_> =
            members.into_iter().filter_map(|member| Some((member.get(&message)?, member.get(&details)))).collect();
        let messages: Option<Vec<String>> =
            distinct.into_iter().map(|(message, _)| message.as_str().map(str::to_owned)).collect();
        messages.ok_or_else(|| Error::new("a violation's `msg` is no string"))
    }
}
