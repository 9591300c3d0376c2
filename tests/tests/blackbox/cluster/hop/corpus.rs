//! Real node agents that were there before Stile.

use serde_json::{Value, json};
use stile_tests::cluster::{Cluster, Installation};
use stile_tests::objects::{bare, create, namespace, with_request};
use stile_tests::{Workspace, corpus, stile, wait_until};

use super::injector::Injector;
use super::scene::{assert_refused, pod_security};
use super::workloads::{any_pod, giving, grant, name, next_pod, rollout_state, submit, template, text};

const FILES: [&str; 3] = ["flannel/kube-flannel.yml", "metallb/metallb-native.yaml", "kube-prometheus/workloads.yaml"];
const NAMESPACES: [&str; 3] = ["kube-flannel", "metallb-system", "monitoring"];

#[test]
#[ignore = "needs the corpus"]
fn flannel_metallb_and_node_exporter_keep_their_pods_under_the_suggested_exemptions() {
    let cluster = Cluster::start();
    let _injector = Injector::start(&cluster);
    let workloads = install_agents(&cluster);
    let pods: Vec<Value> = workloads.iter().map(|workload| any_pod(&cluster, workload)).collect();
    let state = || workloads.iter().map(|workload| rollout_state(&cluster, workload)).collect::<Vec<_>>();
    let before = state();

    let policy = pod_security("restricted", "restricted", &NAMESPACES);
    let files = Workspace::new();
    let scan = |args: &[&str]| stile(&["scan"]).args(args).env("KUBECONFIG", cluster.kubeconfig()).run();
    let policy_file = files.write("policy.yaml", policy.to_string());
    let suggested = scan(&["-c", policy_file.to_str().unwrap(), "--suggest-exemptions"]).stdout;

    let installation = Installation::new(&cluster, json!({}));
    let replicas = [installation.start_replica(), installation.start_replica()];
    installation.enact(&policy);
    let wait_for_verdict_on_pods = |allowed: bool| {
        let controller = json!({"userInfo": {"username": "system:kube-controller-manager"}});
        let reviews: Vec<_> = pods.iter().map(|pod| with_request(create(pod), controller.clone())).collect();
        wait_until(&format!("every replica to answer {allowed} under\n{suggested}"), || {
            replicas.iter().all(|replica| reviews.iter().all(|review| replica.validate(review).allowed == allowed))
        });
    };
    wait_for_verdict_on_pods(false);
    cluster.kubectl(&["apply", "--filename=-"]).stdin(suggested.clone()).run().expect_code(0);
    wait_for_verdict_on_pods(true);

    for workload in &workloads {
        let metadata =
            json!({"name": "stranger", "namespace": workload["metadata"]["namespace"], "labels": {"a": "b"}});
        let stranger =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template(workload)["spec"]});
        cluster.wait_until_denied(&stranger, &["restricted/"]);
        assert_refused(submit(&cluster, &giving("DaemonSet", stranger)), &["restricted/"]);
        assert_eq!(grant(&next_pod(&cluster, workload)), None);
    }
    assert_eq!(state(), before);
    scan(&[]).expect_code(0);
}

/// Only what their Pods need is applied: no webhook configuration, APIService or conversion webhook.
fn install_agents(cluster: &Cluster) -> Vec<Value> {
    let kubectl = cluster.kubectl(&["create", "--dry-run=client", "--validate=false", "--output=json"]);
    let kubectl = FILES.iter().fold(kubectl, |run, file| run.arg("-f").arg(corpus().join("manifests").join(file)));
    let output = kubectl.run().expect_code(0).stdout;
    let objects = serde_json::Deserializer::from_str(&output).into_iter::<Value>().map(Result::unwrap);
    let is_wanted = |object: &Value| {
        object["kind"] == "DaemonSet" || (object["kind"] == "Deployment" && name(object) == "controller")
    };
    let workloads: Vec<Value> = objects.filter(is_wanted).collect();
    assert_eq!(
        Vec::from_iter(workloads.iter().map(name)),
        ["kube-flannel-ds", "controller", "speaker", "node-exporter"]
    );
    cluster.add_node("node");
    for workload in &workloads {
        let space = text(&workload["metadata"]["namespace"]);
        cluster.put(&namespace(space, json!({})));
        cluster.put(&bare("ServiceAccount", space, text(&template(workload)["spec"]["serviceAccountName"])));
    }
    cluster.apply(&workloads).expect_code(0);
    workloads
}
