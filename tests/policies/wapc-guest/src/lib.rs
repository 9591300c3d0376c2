//! A Kubewarden policy that does what its setting `do` says.
#![cfg(target_family = "wasm")]

mod host;

use serde_json::{Value, json};

/// A string is returned as an error.
fn reply(operation: &[u8], payload: &Value) -> Value {
    match operation {
        b"validate_settings" => json!({"valid": payload["do"].is_string(), "message": "say what to do"}),
        _ => validate(&payload["request"], &payload["settings"]),
    }
}

fn reject(message: &str) -> Value {
    json!({"accepted": false, "message": message})
}

fn validate(request: &Value, settings: &Value) -> Value {
    match settings["do"].as_str().unwrap_or_default() {
        "reply" => settings["with"].clone(),
        "label" if request["name"] == "unwelcome" => reject("not this one"),
        "label" => {
            let mut object = request["object"].clone();
            object["metadata"]["labels"]["seen"] = "yes".into();
            json!({"accepted": true, "mutated_object": object})
        }
        // It takes an error for consent, as a careless policy would.
        "call" => match host::call(settings["name"].as_str().unwrap_or_default(), &settings["with"].to_string()) {
            Some(answer) => reject(&format!("found [{}]", names(&answer))),
            None => json!({"accepted": true}),
        },
        "ask" => match host::call(settings["name"].as_str().unwrap_or_default(), &settings["with"].to_string()) {
            Some(answer) => {
                let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
                let part = answer.pointer(settings["part"].as_str().unwrap_or_default()).unwrap_or(&Value::Null);
                reject(&format!("told {}", part.to_string().trim_matches('"')))
            }
            None => reject("told no"),
        },
        "wasi" => {
            let before = host::nanoseconds();
            host::sleep(2_000_000);
            let slept = host::nanoseconds() - before >= 2_000_000;
            json!({"accepted": slept && host::random() != host::random() && !host::has_folder()})
        }
        "loop" => loop {
            std::hint::black_box(());
        },
        "sleep" => loop {
            host::sleep(u64::MAX);
        },
        "grow" => json!(std::hint::black_box(vec![1_u8; 512 << 20]).len()),
        "exit" => host::proc_exit(0),
        _ => {
            host::print("last words\n");
            std::process::abort()
        }
    }
}

/// Of one object, or of those in a list.
fn names(answer: &[u8]) -> String {
    let answer: Value = serde_json::from_slice(answer).unwrap_or_default();
    let objects = answer["items"].as_array().map_or(std::slice::from_ref(&answer), Vec::as_slice);
    objects.iter().filter_map(|object| object["metadata"]["name"].as_str()).collect::<Vec<_>>().join(" ")
}
