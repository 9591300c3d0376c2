//! Uses a cluster as its administrator.

use serde_json::{Value, json};

use super::{Cluster, program};
use crate::objects::{documents, namespace};
use crate::{Output, Run, wait_for};

impl Cluster {
    /// `kubectl`, about to run with `args`. Add `--as` to be someone else.
    pub fn kubectl(&self, args: &[&str]) -> Run {
        let cache = self.site.workspace.path("kubectl-cache");
        let kubectl = Run::new(program("kubectl")).env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", cache);
        kubectl.env("KUBERC", "off").args(args)
    }

    /// `kubectl apply`, whether or not it succeeds.
    pub fn apply<'a>(&self, objects: impl IntoIterator<Item = &'a Value>) -> Output {
        self.kubectl(&["apply", "--filename=-"]).stdin(documents(objects)).run()
    }

    /// Returns once Pods can be made in it.
    #[track_caller]
    pub fn add_namespace(&self, name: &str, labels: Value) {
        self.put(&namespace(name, labels));
        wait_for("a default account", || self.get(&format!("/api/v1/namespaces/{name}/serviceaccounts/default")));
    }

    /// The Pods in `namespace` that match the label `selector`, once there are `count` of them.
    #[track_caller]
    pub fn wait_for_pods(&self, namespace: &str, selector: &str, count: usize) -> Vec<Value> {
        wait_for(&format!("{count} Pods with {selector}"), || {
            let pods = self.list(&format!("/api/v1/namespaces/{namespace}/pods?labelSelector={selector}"));
            if pods.len() == count { Ok(pods) } else { Err(format!("there are {}", pods.len())) }
        })
    }

    /// Adds a Linux Node with no kubelet and no address, so that DaemonSets make Pods.
    pub fn add_node(&self, name: &str) {
        let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}});
        self.create("/api/v1/nodes", &node).expect("a Node");
    }
}
