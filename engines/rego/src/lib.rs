//! Runs Rego as Gatekeeper does: each member of the set `violation` is one.

#![cfg(target_arch = "wasm32")]

mod input;
mod inventory;
mod program;

use stile_policy::prelude::*;

use crate::program::Program;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Source {
    /// A module that defines the set `violation`, each member with a `msg`.
    rego: String,
    /// More modules, which it imports from `data.lib`.
    #[serde(default)]
    libs: Vec<String>,
    /// The syntax of them all: `v0`, the default, or `v1`.
    #[serde(default)]
    version: Version,
    /// The value of `input.parameters`.
    #[serde(default)]
    parameters: Value,
    /// The kinds in `data.inventory`, each as `group/Kind`. `capabilities.lookup` must allow them.
    inventory: Option<Vec<String>>,
}

#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Version {
    #[default]
    V0,
    V1,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Source")]
#[schemars(with = "Source")]
struct Settings(Program);

impl TryFrom<Source> for Settings {
    type Error = Error;

    fn try_from(source: Source) -> Result<Self> {
        Program::compile(source).map(Self)
    }
}

fn validate(Settings(program): &Settings, review: &Review) -> Result {
    let messages = program.violations(review)?;
    if !messages.is_empty() {
        review.rests_on(&program.basis)?;
    }
    for message in messages {
        review.violation("violation", &review.object(), message);
    }
    Ok(())
}

policy! {
    settings: Settings,
    capabilities: ["lookup:*"],
    rules: [("violation", "The set `violation` is empty")],
    validate: validate,
}
