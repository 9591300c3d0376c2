use anyhow::Result;
use serde_json::{Value, json};
use stile_tests::objects::{builtin, with_spec};

use super::{Bench, USUAL_POLICY_COUNT};
use crate::contender::{Contender, top_rates};
use crate::rules;
use crate::table::{Table, mebibytes, ratio, time};

const REGO: &str = r#"package images

violation[{"msg": msg}] {
  container := input.review.object.spec.containers[_]
  not strings.any_prefix_match(container.image, input.parameters.allow)
  msg := sprintf("%v is from elsewhere", [container.name])
}
"#;

/// The same rule in each language.
fn settings(module: &str, allow: Value) -> Value {
    let cel = "object.spec.containers.all(c, params.exists(prefix, c.image.startsWith(prefix)))";
    match module {
        "cel" => json!({"validations": [{"expression": cel}], "params": allow}),
        "rego" => json!({"rego": REGO, "parameters": {"allow": allow}}),
        _ => json!({"allow": allow}),
    }
}

pub fn run(bench: &Bench) -> Result<()> {
    let (modules, reviews) = (["allowed-images", "cel", "rego"], rules::reviews(&bench.reviews)?);
    let servers = modules.map(|module| {
        let policies = (0..USUAL_POLICY_COUNT).map(|number| {
            let allow = json!([format!("mirror.example.com/team-{number}"), "registry.example.com/shop"]);
            with_spec(
                builtin(&format!("p{number}"), module, settings(module, allow)),
                json!({"match": {"kinds": ["Pod"]}}),
            )
        });
        Contender::stile(&policies.collect::<Vec<_>>())
    });
    let mut foreign = reviews[0].clone();
    foreign["request"]["object"]["spec"]["containers"][0]["image"] = json!("elsewhere.example.com/app:1");
    for server in &servers {
        anyhow::ensure!(!server.allows(&foreign)?, "an image from elsewhere is allowed");
    }
    let method = format!("{USUAL_POLICY_COUNT} policies that check each container's registry; `/validate` alone.");
    let columns = ["Module", "Admissions/s", "Against Rust", "p50", "CPU per admission", "Peak resident"];
    let table = Table::begin("Rego and CEL", &method, columns);
    let all = top_rates(&servers.each_ref(), bench.load, &reviews)?;
    for (module, figures) in modules.iter().zip(&all) {
        table.row([
            format!("`{module}`"),
            format!("{:.0}", figures.per_second),
            ratio(figures.per_second, all[0].per_second),
            time(figures.p50),
            time(figures.server_cpu),
            mebibytes(figures.peak_resident),
        ]);
    }
    Ok(())
}
