//! The modules of a policy, prepared once and then evaluated.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use regorus::{Engine, PolicyLengthConfig, Rc, Value};
use stile_policy::{Basis, Error, Result, Review};
use stile_rego::{as_opa_reads, functions, in_one_line, reach};

use crate::input::{self, Input};
use crate::inventory::{self, Inventory};
use crate::{Source, Version};

/// Left free in the configured state, so that an ordinary evaluation need not grow the memory.
const SPARE_HEAP_BYTES: usize = 384 << 10;

pub struct Program {
    engine: Engine,
    /// The path of the rule `violation`.
    entry: String,
    input: Input,
    inventory: Option<Inventory>,
    pub basis: Basis,
}

impl Program {
    pub fn compile(source: Source) -> Result<Self> {
        let mut engine = Engine::new();
        engine.set_rego_v0(source.version == Version::V0);
        engine.set_strict_builtin_errors(false);
        engine.set_policy_length_config(PolicyLengthConfig { max_col: NonZeroU32::MAX, ..Default::default() });
        let empty = engine.clone();
        let mut add = |name: String, text: &str| {
            let text = as_opa_reads(&name, text, &empty)?;
            engine.add_policy(name, text).map_err(in_one_line)
        };
        let package = add("rego".into(), &source.rego)?;
        for (index, lib) in source.libs.iter().enumerate() {
            add(format!("libs[{index}]"), lib)?;
        }
        let reach = reach::of(engine.get_modules())?;
        functions::add_to(&mut engine).map_err(in_one_line)?;
        functions::prepare_patterns(&reach.patterns, &source.parameters)?;
        let inventory = Inventory::new(&reach.paths, source.inventory.as_deref())?;
        if inventory.is_some() {
            inventory::add_to(&mut engine).map_err(in_one_line)?;
        }
        let entry = format!("{package}.violation");
        engine.compile_with_entrypoint(&entry.as_str().into()).map_err(in_one_line)?;
        let (input, basis) = (Input::new(&reach.paths, &source), input::basis(&reach.paths));
        let mut program = Self { engine, entry, input, inventory, basis };

        // What the interpreter sets up on first use becomes part of the configured state.
        _ = program.evaluate(program.input.without_review());
        drop(std::hint::black_box(Vec::<u8>::with_capacity(SPARE_HEAP_BYTES)));
        Ok(program)
    }

    /// The message of each.
    pub fn violations(&mut self, review: &Review<'_>) -> Result<Vec<Rc<str>>> {
        if let Some(inventory) = &self.inventory {
            inventory.fetch(review)?;
        }
        let found = self.evaluate(self.input.of(review)?)?;
        let members: Vec<&Value> = match &found {
            Value::Undefined => Vec::new(),
            Value::Set(set) => set.iter().collect(),
            // What `violation[x] if ...` defines in Rego v1.
            Value::Object(map) => map.iter().filter(|(_, is)| **is != Value::Bool(false)).map(|(key, _)| key).collect(),
            _ => return Err(Error::new("`violation` is not a set")),
        };
        // Gatekeeper keeps these two fields of a member, and passes over one that has no `msg`.
        let distinct: BTreeSet<_> = members.into_iter().map(|member| (&member["msg"], &member["details"])).collect();
        let messages = distinct.into_iter().filter(|(message, _)| **message != Value::Undefined);
        messages
            .map(|(message, _)| {
                message.as_string().cloned().map_err(|_| Error::new("a violation's `msg` is no string"))
            })
            .collect()
    }

    fn evaluate(&mut self, input: Value) -> Result<Value> {
        self.engine.set_input(input);
        let result = self.engine.eval_rule(self.entry.clone());
        Ok(functions::take_fault().map_or_else(|| result.map_err(in_one_line), Err)?)
    }
}
