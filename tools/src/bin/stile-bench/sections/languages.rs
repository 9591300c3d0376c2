use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use stile_tests::objects::{builtin, create, documents, merged, pod, policy};
use stile_tests::{Project, Server, Workspace, wait_until};

use super::Bench;
use crate::load::{Admission, Call, Figures, Load};
use crate::table::{Table, kilobytes, mebibytes, ratio, time};
use crate::usage;

pub fn run(bench: &Bench) -> Result<()> {
    let method = "The policy of `stile new`, alone. Load is the time to ready, and the cold peak is that of the \
                  server plus that of its compiler. One `/validate` at a time.";
    let columns =
        ["Language", "Module", "Load, cold", "Peak, cold", "Load, warm", "p50", "Against Rust", "Peak, serving"];
    let table = Table::begin("Languages", method, columns);
    let config = documents([&policy("label", json!({"module": "./policy.wasm"}))]);
    let review = create(&merged(pod("web"), json!({"metadata": {"labels": {"owner": "shop"}}}))).to_string();
    let (mut rust, mut slowest) = (None, (Duration::ZERO, Vec::new()));
    for language in ["rust", "go", "python", "js"] {
        let (module, cache) = (Project::new(language, false).build(), Workspace::new());
        let builder =
            || Server::builder().config(&config).file("policy.wasm", &module).env("STILE_CACHE_DIR", cache.root());
        let (prepared, began, mut cold) = (builder(), Instant::now(), Duration::ZERO);
        let mut server = prepared.listen();
        let compiler = usage::peak_of_children(server.process.id(), || {
            server.wait_until_ready();
            cold = began.elapsed();
        });
        let cold_peak = mebibytes(usage::peak_resident(server.process.id())? + compiler);
        drop(server);
        let (prepared, began) = (builder(), Instant::now());
        let (server, warm) = (prepared.start(), began.elapsed());
        let figures = validate(Load { connections: 1, ..bench.load }, &server, &review)?;
        let latency = figures.p50.as_secs_f64();
        let against_rust = ratio(latency, *rust.get_or_insert(latency));
        let (size, peak) = (kilobytes(module.len()), mebibytes(figures.peak_resident));
        table.row([language.into(), size, time(cold), cold_peak, time(warm), time(figures.p50), against_rust, peak]);
        if cold > slowest.0 {
            slowest = (cold, module);
        }
    }
    let (compile_time, module) = slowest;
    // Short enough to end before the compiler does.
    let duration = bench.load.duration.min(compile_time / 2);
    beside_a_compiler(Load { duration, connections: 1 }, &module, &review)
}

fn beside_a_compiler(load: Load, slow_module: &[u8], review: &str) -> Result<()> {
    let config = documents([
        &builtin("baseline", "pod-security", json!({"level": "baseline"})),
        &policy("slow", json!({"module": "./policy.wasm", "match": {"kinds": ["ConfigMap"]}})),
    ]);
    let cache = Workspace::new();
    let builder = Server::builder().config(&config).file("policy.wasm", slow_module);
    let mut server = builder.env("STILE_CACHE_DIR", cache.root()).listen();
    let parsed = serde_json::from_str(review)?;
    let is_answering = || server.post("/validate", review.to_owned()).status().is_success();
    wait_until("the built-in to load", || is_answering() && server.validate(&parsed).allowed);

    let compiling = validate(load, &server, review)?;
    ensure!(server.get("/readyz").status() == 503, "the module was compiled before the measurement ended");
    server.wait_until_ready();
    let idle = validate(load, &server, review)?;

    let method = "A Pod that only a built-in matches, while the slowest module above loads. One `/validate` at a time.";
    let table = Table::begin("While a module compiles", method, ["Latency", "Compiling", "Idle", "Against idle"]);
    for (name, compiling, idle) in [("p50", compiling.p50, idle.p50), ("p99", compiling.p99, idle.p99)] {
        table.row([name.into(), time(compiling), time(idle), ratio(compiling.as_secs_f64(), idle.as_secs_f64())]);
    }
    Ok(())
}

fn validate(load: Load, server: &Server, review: &str) -> Result<Figures> {
    let (call, _) = Call::rehearse(server, "/validate", review)?;
    load.measure(server, vec![Admission(vec![call])])
}
