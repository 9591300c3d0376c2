//! Misbehaves in the way that its settings name, to test the host.

mod script;
mod secret;

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use stile_policy::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    during: Hook,
    behaviour: Behaviour,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Hook {
    Configure,
    Mutate,
    Validate,
    Check,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Behaviour {
    Loop,
    HoardMemory,
    Recurse,
    Panic,
    Trap,
    /// Works for this many rounds, then allows.
    Burn(u64),
    FloodViolations,
    FloodPatch,
    /// Writes 64 MiB to the log, then allows.
    FloodLog,
    /// Puts `value` at the place that `keys` lead to.
    Set {
        keys: Vec<String>,
        value: Value,
    },
    /// Reports how many calls a global has counted.
    CountCalls,
    /// Reports whether memory holds a secret, before and after it hides one.
    HideSecret,
    /// Parses the whole object, and reports its depth and how many values it has.
    Measure,
    /// Reports the JSON of this field of the request.
    Echo(String),
    /// Reports the JSON of the whole object, in numbered parts that each fit a message.
    EchoInParts,
    /// Looks up this kind, which the module does not ask for.
    Lookup(String),
    /// Has an image verified, which the module does not ask for.
    VerifyImage(String),
    /// In `check`, gives this answer.
    Answer(Value),
    /// In `check`, answers what an annotation of the Workload says.
    Obey,
}

static CALLS: AtomicU32 = AtomicU32::new(0);

fn configure(settings: &Settings) -> Result {
    if settings.during == Hook::Configure {
        run_wild(&settings.behaviour);
    }
    Ok(())
}

fn mutate(settings: &Settings, review: &Review) -> Result {
    if settings.during == Hook::Mutate { act(&settings.behaviour, review) } else { Ok(()) }
}

fn validate(settings: &Settings, review: &Review) -> Result {
    if settings.during == Hook::Validate { act(&settings.behaviour, review) } else { Ok(()) }
}

fn check(settings: &Settings, check: &Check) -> Result<Answer> {
    match &settings.behaviour {
        _ if settings.during != Hook::Check => Ok(Answer::ready()),
        Behaviour::Answer(line) => script::say(line),
        _ => script::obey(check),
    }
}

fn act(behaviour: &Behaviour, review: &Review) -> Result {
    let object = review.object();
    let filler = || "x".repeat(64 << 10);
    match behaviour {
        Behaviour::FloodViolations => loop {
            review.violation("report", &object, filler());
        },
        Behaviour::FloodPatch => loop {
            review.append(&object.get("metadata").get("finalizers"), filler())?;
        },
        Behaviour::FloodLog => (0..1024).for_each(|_| review.log(filler())),
        Behaviour::Set { keys, value } => {
            review.set(&keys.iter().fold(object, |field, key| field.get(key.clone())), value)?;
        }
        Behaviour::CountCalls => {
            review.violation("report", &object, format!("call number {}.", CALLS.fetch_add(1, Ordering::Relaxed) + 1));
        }
        Behaviour::HideSecret => secret::hide(review)?,
        Behaviour::Measure => {
            let (depth, values) = measure(&object.parse()?.unwrap_or_default());
            review.violation("report", &object, format!("depth {depth}, {values} values."));
        }
        Behaviour::Echo(key) => {
            let value: Option<Value> = review.request().get(key).parse()?;
            review.violation("report", &object, value.unwrap_or_default().to_string());
        }
        Behaviour::EchoInParts => {
            let json: Vec<char> = object.parse::<Value>()?.unwrap_or_default().to_string().chars().collect();
            for (number, part) in json.chunks(1500).enumerate() {
                review.violation("report", &object, format!("{number}:{}", String::from_iter(part)));
            }
        }
        Behaviour::Lookup(kind) => _ = review.lookup(&Query::of(kind))?,
        Behaviour::VerifyImage(image) => _ = review.verify_image(&image.parse()?, json!({}))?,
        other => run_wild(other),
    }
    Ok(())
}

/// The behaviours that need no review.
fn run_wild(behaviour: &Behaviour) {
    match behaviour {
        Behaviour::Loop => burn(u64::MAX),
        Behaviour::HoardMemory => loop {
            black_box(vec![1_u8; 4 << 20].leak());
        },
        Behaviour::Recurse => _ = black_box(recurse(u64::MAX)),
        Behaviour::Panic => panic!("the hostile policy lost its nerve"),
        Behaviour::Trap => std::process::abort(),
        Behaviour::Burn(rounds) => burn(*rounds),
        _ => {}
    }
}

fn burn(rounds: u64) {
    (0..rounds).for_each(|round| _ = black_box(round));
}

fn recurse(levels: u64) -> u64 {
    if levels == 0 { 0 } else { black_box(recurse(black_box(levels - 1))) + 1 }
}

fn measure(value: &Value) -> (usize, usize) {
    let add = |(depth, values): (usize, usize), child| {
        let (child_depth, child_values) = measure(child);
        (depth.max(child_depth + 1), values + child_values)
    };
    match value {
        Value::Array(items) => items.iter().fold((1, 1), add),
        Value::Object(entries) => entries.values().fold((1, 1), add),
        _ => (0, 1),
    }
}

policy! {
    settings: Settings,
    kinds: ["Pod"],
    rules: [("report", "Carries what the policy has to tell a test")],
    check_settings: configure,
    mutate: mutate,
    validate: validate,
    check: check,
}
