//! The workloads whose Pods are captured. All of them pass every policy of the benchmark.

use serde_json::{Value, json};
use stile_tests::objects::{merged, pod, workload};

pub struct Sample {
    pub name: &'static str,
    kind: &'static str,
    containers: usize,
    /// Environment variables in each container.
    variables: usize,
}

/// Reviews of 3 to 10 KB.
pub const TYPICAL: [Sample; 3] = [
    Sample { name: "report", kind: "Job", containers: 1, variables: 0 },
    Sample { name: "storefront", kind: "Deployment", containers: 1, variables: 14 },
    Sample { name: "ledger", kind: "StatefulSet", containers: 2, variables: 12 },
];

/// Reviews of about 10 KB, 100 KB and 1 MB, which differ only in how many containers they have.
pub const GROWING: [Sample; 3] = [
    Sample { name: "small", kind: "Deployment", containers: 1, variables: 60 },
    Sample { name: "medium", kind: "Deployment", containers: 10, variables: 60 },
    Sample { name: "large", kind: "Deployment", containers: 100, variables: 60 },
];

impl Sample {
    pub fn workload(&self) -> Value {
        workload(self.kind, &self.pod())
    }

    pub fn pod(&self) -> Value {
        let pod_fields = json!({
            "metadata": {
                "labels": {"app.kubernetes.io/name": self.name, "app.kubernetes.io/version": "1.4.2", "team": "shop"},
                "annotations": {"example.com/owner": "shop@example.com"},
            },
            "spec": {
                "containers": (0..self.containers).map(|index| self.container(index)).collect::<Vec<_>>(),
                "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
                "volumes": [{"name": "config", "configMap": {"name": self.name}}],
            },
        });
        merged(pod(self.name), pod_fields)
    }

    fn container(&self, index: usize) -> Value {
        let variable = |number| {
            let value = format!("https://service-{number}.shop.svc.cluster.local:8443/api");
            json!({"name": format!("UPSTREAM_{number}_URL"), "value": value})
        };
        json!({
            "name": format!("app-{index}"),
            "image": format!("registry.example.com/shop/{}:1.4.2", self.name),
            "env": (0..self.variables).map(variable).collect::<Vec<_>>(),
            "ports": [{"containerPort": 8000 + index}],
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8000 + index}},
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
            "securityContext": {"capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": "config", "mountPath": "/etc/app", "readOnly": true}],
        })
    }
}
