//! Uses a cluster as its administrator.

use reqwest::Method;
use serde_json::{Value, json};

use super::control_plane::Site;
use super::{Cluster, program};
use crate::objects::documents;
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

    /// What is at a path of the API. It is much cheaper than `kubectl`, for polling.
    pub fn get(&self, path: &str) -> Result<Value, String> {
        serde_json::from_str(&self.site.get(path)?).map_err(|error| error.to_string())
    }

    /// The items at a path of the API.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path).expect("a list")["items"].take()).expect("a list's items")
    }

    /// Creates `object` in the collection at `path`.
    pub fn create(&self, path: &str, object: &Value) -> Result<Value, String> {
        serde_json::from_str(&self.site.send(Method::POST, path, object.to_string())?)
            .map_err(|error| error.to_string())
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

impl Site {
    pub(super) fn get(&self, path: &str) -> Result<String, String> {
        self.send(Method::GET, path, String::new())
    }

    fn send(&self, method: Method, path: &str, body: String) -> Result<String, String> {
        let request = self.client.request(method, self.url(path)).bearer_auth(&self.token);
        let response = request.header("content-type", "application/json").body(body).send();
        let response = response.map_err(|error| format!("{error:?}"))?;
        let (status, text) = (response.status(), response.text().map_err(|error| format!("{error:?}"))?);
        if status.is_success() { Ok(text) } else { Err(format!("{status}: {text}")) }
    }
}
