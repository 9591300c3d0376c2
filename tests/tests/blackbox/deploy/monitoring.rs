use regex_lite::Regex;
use serde_json::{Value, json};
use stile_tests::objects::{create, privileged_pod};
use stile_tests::{Server, Workspace, assert_mentions};

use super::{CHART, first, items, read, render, tool};

fn check_rules(rules: &Value) {
    let files = Workspace::new();
    let file = files.write("rules.json", rules.to_string());
    tool("promtool", &["check", "rules", "--lint-fatal"]).arg(file).run().expect_code(0);
}

#[test]
fn the_alerts_pass_their_unit_tests_and_each_has_one_and_a_remedy() {
    tool("promtool", &["test", "rules", "deploy/alerts.test.yaml"]).run().expect_code(0);

    let (tests, manual) = (read("deploy/alerts.test.yaml"), read("docs/operations.md"));
    let alerts = read(&format!("{CHART}/files/alerts.yaml"));
    let names: Vec<&str> = alerts.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")).collect();
    assert!(names.contains(&"StileDown"));
    assert_mentions(&tests, &names);
    assert_mentions(&manual, &names);
}

#[test]
fn promtool_accepts_the_rendered_rules_and_the_queries_of_the_rendered_dashboard() {
    let values =
        json!({"prometheusRule": {"enabled": true, "disabled": ["StileSlow"]}, "dashboard": {"enabled": true}});
    let objects = render(&values);
    let rules = &first(&objects, "PrometheusRule")["spec"];
    check_rules(rules);
    assert!(rules.to_string().contains("StileDown") && !rules.to_string().contains("StileSlow"));

    let dashboard = first(&objects, "ConfigMap")["data"]["stile.json"].as_str().unwrap();
    let dashboard: Value = serde_json::from_str(&dashboard.replace("$__rate_interval", "5m")).unwrap();
    let queries = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let rules = queries.enumerate().map(|(index, query)| json!({"record": format!("q{index}"), "expr": query["expr"]}));
    let rules: Vec<Value> = rules.collect();
    assert!(rules.len() > 10);
    check_rules(&json!({"groups": [{"name": "dashboard", "rules": rules}]}));
}

#[test]
fn the_alerts_and_the_dashboard_use_only_documented_metrics() {
    let (manual, metric) = (read("docs/serve.md"), Regex::new(r"stile_[a-z_]+").unwrap());
    for file in ["alerts.yaml", "dashboard.json"] {
        let text = read(&format!("{CHART}/files/{file}"));
        assert!(metric.is_match(&text));
        for name in metric.find_iter(&text).map(|found| found.as_str().trim_end_matches("_bucket")) {
            assert!(manual.contains(&format!("| `{name}` |")), "{file} uses {name}, which docs/serve.md does not list");
        }
    }
}

#[test]
fn promtool_accepts_the_metrics_of_a_server() {
    let server = Server::builder().start();
    server.validate(&create(&privileged_pod("web")));
    let metrics = server.get("/metrics").text().unwrap();
    assert_mentions(&metrics, &["stile_policy_violations_total{"]);
    tool("promtool", &["check", "metrics"]).stdin(metrics).run().expect_code(0);
}
