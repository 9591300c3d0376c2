use std::time::Instant;

use anyhow::Result;
use serde_json::json;
use stile_tests::objects::{create, documents, merged, pod, policy};
use stile_tests::{Project, Server, Workspace};

use super::Bench;
use crate::load::{Admission, Call, Load};
use crate::table::{Table, kilobytes, mebibytes, ratio, time};
use crate::usage;

pub fn run(bench: &Bench) -> Result<()> {
    let method = "The policy of `stile new`, alone. Load is the time to ready. One `/validate` at a time.";
    let columns =
        ["Language", "Module", "Load, cold", "Peak, cold", "Load, warm", "p50", "Against Rust", "Peak, serving"];
    let table = Table::begin("Languages", method, columns);
    let config = documents([&policy("label", json!({"module": "./policy.wasm"}))]);
    let review = create(&merged(pod("web"), json!({"metadata": {"labels": {"owner": "shop"}}}))).to_string();
    let mut rust = None;
    for language in ["rust", "python", "js"] {
        let (module, cache) = (Project::new(language, false).build(), Workspace::new());
        let start = || {
            let builder = Server::builder().config(&config).file("policy.wasm", &module);
            let began = Instant::now();
            (builder.env("STILE_CACHE_DIR", cache.root()).start(), time(began.elapsed()))
        };
        let (server, cold) = start();
        let cold_peak = mebibytes(usage::peak_resident(server.process.id())?);
        drop(server);
        let (server, warm) = start();
        let (call, _) = Call::rehearse(&server, "/validate", &review)?;
        let figures = Load { connections: 1, ..bench.load }.measure(&server, vec![Admission(vec![call])])?;
        let latency = figures.p50.as_secs_f64();
        let against_rust = ratio(latency, *rust.get_or_insert(latency));
        let (size, peak) = (kilobytes(module.len()), mebibytes(figures.peak_resident));
        table.row([language.into(), size, cold, cold_peak, warm, time(figures.p50), against_rust, peak]);
    }
    Ok(())
}
