//! A client of the Kubernetes API. It is much cheaper than `kubectl`, for polling and for load.

use std::net::SocketAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Method;
use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::objects::plural;
use crate::{Certificate, wait_for};

const JSON: &str = "application/json";

/// The API as its administrator sees it. An error is the status and the body of the answer.
///
/// A method that takes an object finds its place by `apiVersion`, `kind`, namespace and name.
#[derive(Clone)]
pub struct Api {
    pub(super) address: SocketAddr,
    client: Client,
    ca: String,
    token: String,
    impersonation: Vec<(&'static str, String)>,
}

impl Api {
    pub(super) fn new(address: SocketAddr, certificate: &Certificate, token: &str) -> Self {
        let (client, ca) = (certificate.client(), certificate.pem.clone());
        Self { address, client, ca, token: token.to_owned(), impersonation: Vec::new() }
    }

    /// The API as someone else sees it.
    pub fn as_user(&self, name: &str, groups: &[&str]) -> Self {
        let groups = groups.iter().map(|&group| ("impersonate-group", group.to_owned()));
        Self { impersonation: groups.chain([("impersonate-user", name.to_owned())]).collect(), ..self.clone() }
    }

    /// A kubeconfig for the holder of `token`, who reaches this API by way of `address`.
    pub(super) fn kubeconfig(&self, address: SocketAddr, token: &str, namespace: &str) -> String {
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": {
                "server": format!("https://{address}"),
                "certificate-authority-data": BASE64_STANDARD.encode(&self.ca),
            }}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
            "current-context": "test",
        });
        kubeconfig.to_string()
    }

    /// What is at a path that does not answer in JSON.
    pub fn text(&self, path: &str) -> Result<String, String> {
        self.send(Method::GET, path, JSON, String::new())
    }

    /// What is at a path.
    pub fn get(&self, path: &str) -> Result<Value, String> {
        parse(&self.text(path)?)
    }

    /// The items at a path.
    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path).expect("a list")["items"].take()).expect("a list's items")
    }

    /// Creates `object` in the collection at `path`.
    pub fn create(&self, path: &str, object: &Value) -> Result<Value, String> {
        parse(&self.send(Method::POST, path, JSON, object.to_string())?)
    }

    /// What creating `object` would store.
    pub fn dry_run(&self, object: &Value) -> Result<Value, String> {
        self.create(&format!("{}?dryRun=All", collection(object)), object)
    }

    /// What is stored under the name of `object`.
    pub fn read(&self, object: &Value) -> Result<Value, String> {
        self.get(&place(object))
    }

    /// Creates or changes `object`, by server-side apply, and returns what is stored.
    #[track_caller]
    pub fn put(&self, object: &Value) -> Value {
        let path = format!("{}?fieldManager=test&force=true", place(object));
        let answer = self.send(Method::PATCH, &path, "application/apply-patch+yaml", object.to_string());
        answer.and_then(|text| parse(&text)).expect("an object to be applied")
    }

    /// Applies the status of `object` as `manager`, taking over its fields from any other.
    pub fn put_status(&self, manager: &str, object: &Value) -> Result<Value, String> {
        let path = format!("{}/status?fieldManager={manager}&force=true", place(object));
        parse(&self.send(Method::PATCH, &path, "application/apply-patch+yaml", object.to_string())?)
    }

    /// Merges `changes` into the stored `object`.
    pub fn patch(&self, object: &Value, changes: Value) -> Result<Value, String> {
        parse(&self.send(Method::PATCH, &place(object), "application/merge-patch+json", changes.to_string())?)
    }

    #[track_caller]
    pub fn delete(&self, object: &Value) {
        self.send(Method::DELETE, &place(object), JSON, String::new()).expect("an object to be deleted");
    }

    /// Creates many objects, a few at a time.
    pub fn create_all(&self, objects: &[Value]) {
        std::thread::scope(|scope| {
            for share in objects.chunks(objects.len().div_ceil(4).max(1)) {
                scope.spawn(move || {
                    for object in share {
                        self.create(&collection(object), object).expect("an object to be created");
                    }
                });
            }
        });
    }

    /// The stored `object`, once it meets `condition`.
    #[track_caller]
    pub fn wait_for_object(&self, what: &str, object: &Value, condition: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || {
            let stored = self.read(object)?;
            if condition(&stored) { Ok(stored) } else { Err(format!("{:.3000}", stored.to_string())) }
        })
    }

    #[track_caller]
    pub fn wait_until_gone(&self, object: &Value) {
        wait_for(&format!("{} to go", place(object)), || match self.read(object) {
            Err(error) if error.starts_with("404") => Ok(()),
            other => Err(format!("{other:?}")),
        });
    }

    fn send(&self, method: Method, path: &str, content_type: &str, body: String) -> Result<String, String> {
        let request = self.client.request(method, format!("https://{}{path}", self.address)).bearer_auth(&self.token);
        let request = self.impersonation.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let response = request.header("content-type", content_type).body(body).send();
        let response = response.map_err(|error| format!("{error:?}"))?;
        let (status, text) = (response.status(), response.text().map_err(|error| format!("{error:?}"))?);
        if status.is_success() { Ok(text) } else { Err(format!("{status}: {text}")) }
    }
}

fn parse(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

fn collection(object: &Value) -> String {
    let version = object["apiVersion"].as_str().expect("an apiVersion");
    let root = if version.contains('/') { "apis" } else { "api" };
    let namespace = object["metadata"]["namespace"].as_str().map(|name| format!("namespaces/{name}/"));
    format!("/{root}/{version}/{}{}", namespace.unwrap_or_default(), plural(object["kind"].as_str().expect("a kind")))
}

fn place(object: &Value) -> String {
    format!("{}/{}", collection(object), object["metadata"]["name"].as_str().expect("a name"))
}
