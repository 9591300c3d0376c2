//! The API server's own account of its types.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};
use stile_tests::cluster::Cluster;
use stile_tests::wait_for;

use super::{api_path, text};

const TABLE: &str = include_str!("../../../../../../host/object/src/schema/kubernetes.txt");

pub struct OpenApi(Map<String, Value>);

impl OpenApi {
    /// The schemas of every built-in group, and of the groups of `objects`.
    pub fn of(cluster: &Cluster, objects: &[Value]) -> Self {
        let served = cluster.get("/openapi/v3").unwrap();
        let served = served["paths"].as_object().unwrap().keys().filter(|path| path.contains("/v")).cloned();
        let paths: BTreeSet<String> =
            served.chain(objects.iter().map(|object| api_path(text(&object["apiVersion"])))).collect();
        let mut schemas = Map::new();
        for path in paths.iter().filter(|path| path.starts_with("api")) {
            let mut document = wait_for(path, || cluster.get(&format!("/openapi/v3/{path}")));
            schemas.append(document["components"]["schemas"].as_object_mut().unwrap());
        }
        Self(schemas)
    }

    pub fn root(&self, object: &Value) -> &Value {
        let is_it = |known: &Value| {
            let api_version = format!("{}/{}", text(&known["group"]), text(&known["version"]));
            known["kind"] == object["kind"] && object["apiVersion"] == api_version.trim_start_matches('/')
        };
        let has_it = |schema: &&Value| schema["x-kubernetes-group-version-kind"].get(0).is_some_and(is_it);
        self.0.values().find(has_it).unwrap_or_else(|| panic!("no schema for {}", object["kind"]))
    }

    /// A schema, or the one that it refers to, with the last word of that one's name.
    pub fn resolve<'a>(&'a self, schema: &'a Value) -> (&'a str, &'a Value) {
        match schema.get("$ref").or(schema.pointer("/allOf/0/$ref")).map(text) {
            Some(name) => (name.rsplit('.').next().unwrap(), &self.0[name.rsplit('/').next().unwrap()]),
            None => ("", schema),
        }
    }

    /// The table should have every kind and field that the API server has, with the same type and merge keys.
    pub fn differences_from_the_table(&self) -> Vec<String> {
        let mut table: HashMap<String, HashMap<&str, Vec<&str>>> = HashMap::new();
        let mut name = String::new();
        for line in TABLE.lines().filter(|line| !line.starts_with('#')) {
            let words: Vec<&str> = line.split_whitespace().collect();
            if line.starts_with(' ') {
                table.entry(name.clone()).or_default().insert(words[0], words[1..].to_vec());
            } else {
                name = format!(".{}", words[0].replace('/', "."));
            }
        }
        let (mut compared, mut faults) = (0, Vec::new());
        for (name, schema) in self.0.iter().filter(|(name, _)| name.starts_with("io.k8s.")) {
            let Some((_, fields)) = table.iter().find(|(known, _)| name.ends_with(*known)) else {
                let is_object =
                    schema.pointer("/properties/metadata").map(|field| self.resolve(field).0) == Some("ObjectMeta");
                faults.extend(is_object.then(|| format!("{name} is missing")));
                continue;
            };
            for (field, schema) in schema["properties"].as_object().into_iter().flatten() {
                compared += 1;
                if !fields.get(&**field).is_some_and(|facts| self.agrees(schema, facts)) {
                    faults.push(format!("{name}.{field} is {:?}", fields.get(&**field)));
                }
            }
        }
        assert!(compared > 1500, "only {compared} fields were compared");
        faults.iter().map(|fault| format!("the table of scripts/kubernetes-types.py is out of date: {fault}")).collect()
    }

    fn agrees(&self, schema: &Value, facts: &[&str]) -> bool {
        let types: &[&str] = match (text(&schema["type"]), self.resolve(schema).0) {
            ("array", _) => &["[]"],
            ("boolean", _) => &["bool"],
            ("integer", _) => &[text(&schema["format"])],
            ("number", _) => &["number"],
            ("object", _) => &["{}"],
            ("string", _) => &["string", "bytes"],
            (_, "Quantity") => &["quantity"],
            (_, "IntOrString") => &["intOrString"],
            _ => &[""],
        };
        let fact = |name: &str| facts.iter().find_map(|fact| fact.strip_prefix(name)).unwrap_or_default();
        let keys: Vec<&str> = schema["x-kubernetes-list-map-keys"].as_array().into_iter().flatten().map(text).collect();
        types.iter().any(|start| facts[0].trim_start_matches('*').starts_with(start))
            && fact("keys=") == keys.join(",")
            && fact("mergeKey=") == text(&schema["x-kubernetes-patch-merge-key"])
    }
}
