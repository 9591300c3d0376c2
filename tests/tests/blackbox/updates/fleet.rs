//! Random UPDATEs of a Fleet, under rules that each language states in its own way: from 3 to 20 replicas, hosts that end
//! in `.test`, a label `team` of `a` or `b`, and no label that starts with `legacy-`.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};
use stile_tests::Server;
use stile_tests::objects::{create, documents, merged, policy, update};

const RUNS: u64 = 12;
const UPDATES: usize = 14;
const COUNTS: [i64; 9] = [0, 1, 2, 3, 10, 20, 21, 30, 500];
const HOSTS: [&str; 5] = ["a.test", "b.test", "a.example", "b.example", "c.example"];

pub fn config(spec: Value) -> String {
    let common = json!({"match": {"kinds": ["example.com/Fleet"]}, "limits": {"time": "5s"}});
    documents([&policy("fleet", merged(spec, common))])
}

/// The values that break a rule, but for the count.
fn offences(fleet: &Value) -> BTreeSet<String> {
    let labels = fleet["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    let team = labels.get("team").map_or("none", |team| team.as_str().unwrap());
    let team = (!["a", "b"].contains(&team)).then(|| format!("team {team}"));
    let hosts = fleet["spec"]["hosts"].as_array().unwrap().iter().map(|host| host.as_str().unwrap().to_owned());
    let legacy = labels.keys().filter(|key| key.starts_with("legacy-")).cloned();
    hosts.filter(|host| !host.ends_with(".test")).chain(legacy).chain(team).collect()
}

fn replicas(fleet: &Value) -> i64 {
    fleet["spec"]["replicas"].as_i64().unwrap()
}

fn label(fleet: &Value, key: &str, value: Value) -> Value {
    merged(fleet.clone(), json!({"metadata": {"labels": {key: value}}}))
}

fn change(rng: &mut Rng, old: &Value) -> Value {
    let mut hosts = old["spec"]["hosts"].as_array().unwrap().clone();
    let with = |spec| merged(old.clone(), json!({"spec": spec}));
    match rng.u8(..6) {
        0 => return with(json!({"replicas": rng.choice(COUNTS)})),
        1 => return label(old, "team", json!(rng.choice([Some("a"), Some("y"), Some("z"), None]))),
        2 => return label(old, &format!("legacy-{}", rng.u8(..3)), json!(rng.bool().then_some("yes"))),
        3 if !hosts.is_empty() => _ = hosts.remove(rng.usize(..hosts.len())),
        4 if !hosts.is_empty() => *rng.choice(&mut hosts).unwrap() = json!(rng.choice(HOSTS)),
        _ => hosts.insert(rng.usize(..=hosts.len()), json!(rng.choice(HOSTS))),
    }
    with(json!({"hosts": hosts}))
}

/// And whatever it breaks, it can take a label, lose a finalizer, and scale down unless it has too few.
pub fn never_gets_worse(server: &Server) {
    let (mut tolerated, mut denied) = (0, 0);
    for seed in 0..RUNS {
        let rng = &mut Rng::with_seed(seed);
        let metadata = json!({"name": "fleet", "namespace": "default", "finalizers": ["example.com/keep"]});
        let spec = json!({"replicas": rng.choice(COUNTS), "hosts": []});
        let blank = json!({"apiVersion": "example.com/v1", "kind": "Fleet", "metadata": metadata, "spec": spec});
        let start = (0..rng.usize(..6)).fold(blank, |fleet, _| change(rng, &fleet));
        let mut stored = start.clone();
        for _ in 0..UPDATES {
            let new = (0..rng.usize(1..3)).fold(stored.clone(), |fleet, _| change(rng, &fleet));
            let is_clean = offences(&new).is_empty() && (3..=20).contains(&replicas(&new));
            assert_eq!(server.validate(&create(&new)).allowed, is_clean, "seed {seed}: {new}");
            if !server.validate(&update(&stored, &new)).allowed {
                assert!(!is_clean, "seed {seed}: {stored} was not let become {new}");
                denied += 1;
                continue;
            }
            let counts = replicas(&start).min(3)..=replicas(&start).max(20);
            let is_no_worse = offences(&new).is_subset(&offences(&start)) && counts.contains(&replicas(&new));
            assert!(is_no_worse, "seed {seed}: {start} became {stored}, and then {new}");
            tolerated += usize::from(!is_clean);
            stored = new;
        }
        let fewer = if replicas(&stored) > 3 { replicas(&stored) - 1 } else { replicas(&stored) };
        for new in [
            label(&stored, "cost-centre", json!("7")),
            merged(stored.clone(), json!({"metadata": {"finalizers": null}})),
            merged(stored.clone(), json!({"spec": {"replicas": fewer}})),
        ] {
            let answer = server.validate(&update(&stored, &new));
            assert!(answer.allowed, "seed {seed}: {stored} was not let become {new}: {}", answer.message);
        }
    }
    assert!(tolerated >= 5 && denied >= 30, "{tolerated} were tolerated and {denied} denied");
}
