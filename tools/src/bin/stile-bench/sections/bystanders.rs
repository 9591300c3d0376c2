use anyhow::Result;
use serde_json::{Value, json};
use stile_tests::objects::{builtin, label_policy, namespace, with_spec};

use super::Bench;
use crate::contender::{Contender, top_rates};
use crate::rules::{self, Rule};
use crate::table::{Table, mebibytes, ratio};

const MATCHING: usize = 5;
const LOADED: usize = 1000;

/// Makes the policy with this number, which does not match.
type Bystander = fn(usize) -> Value;

fn validator(number: usize, matching: Value) -> Value {
    label_policy(&format!("other-{number}"), &format!("key-{number}"), matching)
}

fn mutator(number: usize, matching: Value) -> Value {
    with_spec(builtin(&format!("other-{number}"), "secure-defaults", json!({})), json!({"match": matching}))
}

fn for_pods(field: &str, selector: Value) -> Value {
    json!({"kinds": ["Pod"], field: selector})
}

fn team_label(number: usize) -> Value {
    json!({"matchLabels": {"team": format!("t{number}")}})
}

fn team_expression(operator: &str, values: &[&str]) -> Value {
    json!({"matchExpressions": [{"key": "team", "operator": operator, "values": values}]})
}

const ROWS: [(&str, usize, Bystander); 8] = [
    ("None", MATCHING, |_| Value::Null),
    ("By kind or namespace", LOADED, |number| {
        let kind = ["Pod", "Service"][number % 2];
        validator(number, json!({"kinds": [kind], "namespaces": [format!("team-{number}")]}))
    }),
    ("By `matchLabels`", LOADED, |number| validator(number, for_pods("objectSelector", team_label(number)))),
    ("By `matchExpressions` with `In`", LOADED, |number| {
        validator(number, for_pods("objectSelector", team_expression("In", &[&format!("t{number}")])))
    }),
    ("By `matchExpressions` with `NotIn`", LOADED, |number| {
        validator(number, for_pods("objectSelector", team_expression("NotIn", &["shop", &format!("t{number}")])))
    }),
    ("By `namespaceSelector`", LOADED, |number| validator(number, for_pods("namespaceSelector", team_label(number)))),
    ("Mutators, by `matchLabels`", LOADED, |number| mutator(number, for_pods("objectSelector", team_label(number)))),
    ("Mutators, by `matchExpressions` on the Namespace", LOADED, |number| {
        mutator(number, for_pods("namespaceSelector", team_expression("NotIn", &["shop", &format!("t{number}")])))
    }),
];

pub fn run(bench: &Bench) -> Result<()> {
    let namespaces = [namespace("default", json!({"team": "shop"}))];
    let servers = ROWS.map(|(_, count, bystander)| {
        let mut resources: Vec<_> = rules::all().iter().take(MATCHING).map(Rule::for_stile).collect();
        resources.extend((MATCHING..count).map(bystander));
        Contender { paths: vec!["/admit".into()], ..Contender::stile_with_context(&resources, &namespaces) }
    });
    let method = format!("{MATCHING} validators match. An admission is one call of `/admit`, which runs both phases.");
    let columns = ["Loaded", "The others are passed over", "Admissions/s", "Ratio", "Peak resident"];
    let table = Table::begin("Policies that do not match", &method, columns);
    let all = top_rates(&servers.each_ref(), bench.load, &rules::reviews(&bench.reviews)?)?;
    for ((title, count, _), figures) in ROWS.iter().zip(&all) {
        let rate = figures.per_second;
        table.row([
            count.to_string(),
            (*title).to_owned(),
            format!("{rate:.0}"),
            ratio(rate, all[0].per_second),
            mebibytes(figures.peak_resident),
        ]);
    }
    Ok(())
}
