use anyhow::Result;
use serde_json::{Value, json};
use stile_tests::objects::label_policy;

use super::Bench;
use crate::contender::{Contender, top_rates};
use crate::rules::{self, Rule};
use crate::table::{Table, mebibytes, ratio};

const MATCHING: usize = 5;
const LOADED: usize = 1000;

type Matching = fn(usize) -> Value;

pub fn run(bench: &Bench) -> Result<()> {
    let rows: [(&str, usize, Matching); 4] = [
        ("None", MATCHING, |_| json!({})),
        (
            "By kind or namespace",
            LOADED,
            |number| json!({"kinds": [(["Pod", "Service"][number % 2])], "namespaces": [format!("team-{number}")]}),
        ),
        (
            "By the Pod's labels",
            LOADED,
            |number| json!({"kinds": ["Pod"], "objectSelector": {"matchLabels": {"team": format!("t{number}")}}}),
        ),
        ("By `matchExpressions`", LOADED, |number| {
            let expression = json!({"key": "team", "operator": "In", "values": [format!("t{number}")]});
            json!({"kinds": ["Pod"], "objectSelector": {"matchExpressions": [expression]}})
        }),
    ];
    let servers = rows.map(|(_, count, matching)| {
        let others = (MATCHING..count)
            .map(|number| label_policy(&format!("other-{number}"), &format!("key-{number}"), matching(number)));
        Contender::stile(&rules::all().iter().take(MATCHING).map(Rule::for_stile).chain(others).collect::<Vec<_>>())
    });
    let method = format!("{MATCHING} policies match; `/validate` alone.");
    let columns = ["Loaded", "The others are passed over", "Admissions/s", "Ratio", "Peak resident"];
    let table = Table::begin("Policies that do not match", &method, columns);
    let all = top_rates(&servers.each_ref(), bench.load, &rules::reviews(&bench.reviews)?)?;
    for ((title, count, _), figures) in rows.iter().zip(&all) {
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
