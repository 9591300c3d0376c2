//! Another product's mutating webhook, which the API server calls after Stile's.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use stile_tests::cluster::Cluster;
use stile_tests::objects::{container, merged};
use stile_tests::wire::Connection;
use stile_tests::{Certificate, wait_until};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use super::workloads::{harmless, template_path};

/// It stops on drop.
pub struct Injector {
    _runtime: Runtime,
}

impl Injector {
    /// Returns once it changes what is written in any namespace.
    pub fn start(cluster: &Cluster) -> Self {
        let certificate = Certificate::generate();
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}/", listener.local_addr().unwrap());
        let acceptor = TlsAcceptor::from(certificate.server_config());
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serve(acceptor.clone(), socket));
            }
        });
        cluster.put(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            // Configurations are called in order of name.
            "metadata": {"name": "third-party"},
            "webhooks": [{
                "name": "injector.example.com",
                "clientConfig": {"url": url, "caBundle": BASE64_STANDARD.encode(&certificate.pem)},
                "rules": [{
                    "apiGroups": ["", "apps", "batch"],
                    "apiVersions": ["v1"],
                    "resources": ["pods", "deployments", "replicasets", "statefulsets", "daemonsets", "jobs", "cronjobs"],
                    "operations": ["CREATE", "UPDATE"],
                }],
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
            }],
        }));
        wait_until("the injector to be called", || {
            cluster.dry_run(&harmless("Pod", "default", "probe")).is_ok_and(|pod| has_container(&pod, "proxy"))
        });
        Self { _runtime: runtime }
    }
}

/// `holder` is a Pod or a template.
pub fn has_container(holder: &Value, name: &str) -> bool {
    let lists = ["initContainers", "containers"].map(|list| holder["spec"][list].as_array());
    lists.into_iter().flatten().flatten().any(|container| container["name"] == name)
}

pub fn istio_init(image: &str) -> Value {
    merged(container("istio-init", image), json!({"securityContext": {"capabilities": {"add": ["NET_ADMIN"]}}}))
}

async fn serve(acceptor: TlsAcceptor, socket: TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut caller = Connection::new(acceptor.accept(socket).await?);
    loop {
        let review: Value = serde_json::from_slice(caller.receive().await?.body)?;
        let request = &review["request"];
        let patch = json!([{"op": "replace", "path": "/spec", "value": injected(request)["spec"]}]).to_string();
        let response = json!({
            "uid": request["uid"], "allowed": true, "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch),
        });
        let body = merged(review, json!({"request": null, "response": response})).to_string();
        let head = format!("HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
        caller.send(format!("{head}\r\n\r\n{body}").as_bytes()).await?;
    }
}

/// Every template gets a `logger`, and every Pod a `proxy`. A Job gets a `reaper` too, which its CronJob lacks.
fn injected(request: &Value) -> Value {
    let (mut object, kind) = (request["object"].clone(), request["kind"]["kind"].as_str().unwrap());
    let holder = object.pointer_mut(template_path(kind)).unwrap();
    let names: &[&str] = match kind {
        "Pod" | "Job" if request["operation"] == "UPDATE" => return object,
        "Pod" => &["proxy"],
        "Job" => &["logger", "reaper"],
        _ => &["logger"],
    };
    for name in names {
        if !has_container(holder, name) {
            let added = container(name, "registry.example.com/tools/helper:1.0");
            holder["spec"]["containers"].as_array_mut().unwrap().push(added);
        }
    }
    if kind == "Pod" && holder["metadata"]["labels"]["mesh"] == "istio" {
        holder["spec"]["initContainers"] = json!([istio_init("docker.io/istio/proxyv2:1.27.0")]);
    }
    object
}
