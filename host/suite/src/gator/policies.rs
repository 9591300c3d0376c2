//! A test's template and Constraint, loaded as gator applies them.

use std::sync::Arc;

use serde_json::{Value, json};
use stile_api::{Invalid, Operation, Resource, Spec};
use stile_loader::Loader;
use stile_manifest::Manifest;
use stile_object::{Request, kinds};
use stile_pipeline::LoadedPolicy;
use stile_values::{Doc, Edit, Node, apply};

pub struct Refusal {
    pub message: String,
    /// Whether the Constraint breaks the schema of its kind.
    pub is_of_schema: bool,
}

pub struct Policies {
    /// None if the Constraint is scoped to other enforcement points.
    loaded: Option<LoadedPolicy>,
    needs_namespace: bool,
}

impl Policies {
    /// gator takes any object that names no namespace for cluster-scoped, which a list of namespaces lets through.
    pub fn for_request(&self, request: &Request) -> Vec<LoadedPolicy> {
        let mut loaded = self.loaded.clone();
        if request.scope().is_none() {
            loaded = loaded.filter(|_| !self.needs_namespace);
            loaded.iter_mut().for_each(|loaded| Arc::make_mut(&mut loaded.spec).matching.namespaces.clear());
        }
        loaded.into_iter().collect()
    }
}

/// `inventory` is that of all the test's cases.
pub fn load<'a>(
    template: &Manifest,
    constraint: &Manifest,
    inventory: impl Iterator<Item = Node<'a>>,
    loader: &Loader,
) -> Result<Policies, Refusal> {
    let refusal = |manifest: &Manifest, invalid: Invalid| Refusal {
        message: format!("{}:{}: {invalid}", manifest.source, manifest.line_of(&invalid.path)),
        is_of_schema: ["/spec/parameters", "/spec/match"].iter().any(|path| invalid.path.starts_with(path)),
    };
    // gator drops no parameter, and syncs whatever it is given.
    let (original, root) = (template.doc.root(), constraint.doc.root());
    let keeping = edited(original, Edit::set("/spec/crd/spec/validation/legacySchema", json!(true)));
    let synced = inventory.map(|object| {
        let group = kinds::split_api_version(object.str_at("/apiVersion").unwrap_or_default()).0;
        json!({"group": group, "kind": object.str_at("/kind").unwrap_or_default()})
    });
    let spec = json!({"gvks": synced.collect::<Vec<_>>()});
    let synced = Doc::from(json!({"apiVersion": "syncset.gatekeeper.sh/v1alpha1", "kind": "SyncSet", "spec": spec}));
    let denying = edited(root, Edit::set("/spec/enforcementAction", json!("deny")));

    let mut resources = Vec::new();
    for conversion in stile_import::convert(&[keeping.root(), denying.root(), synced.root()]) {
        let manifest = if conversion.document == 0 { template } else { constraint };
        resources.extend(conversion.result.map_err(|invalid| refusal(manifest, invalid))?.resources);
    }
    let names_operations = original.str_at("/spec/targets/0/operations/0").is_some_and(|first| first != "*");
    // Any further policy is for a subresource, and the first is made to see them all.
    let mut resource: Value =
        resources.into_iter().next().ok_or_else(|| refusal(constraint, Invalid::new("", "expected a Constraint")))?;
    resource["spec"]["match"]["subresources"] = json!(["*"]);
    if !names_operations {
        resource["spec"]["match"]["operations"] = json!(Operation::ALL);
    }
    let loaded = bind(&resource, loader).map_err(|invalid| refusal(constraint, invalid))?;
    let needs_namespace = root.str_at("/spec/match/scope") == Some("Namespaced");
    Ok(Policies { loaded: is_for_gator(root).then_some(loaded), needs_namespace })
}

fn bind(resource: &Value, loader: &Loader) -> Result<LoadedPolicy, Invalid> {
    let Resource { name, spec: Spec::Policy { spec, .. } } = Resource::read(Doc::from(resource).root())? else {
        return Err(Invalid::new("", "expected a Constraint"));
    };
    let module = loader.module(&spec.module, &spec.verify, false);
    module.and_then(|module| module.configure(name.into(), None, Arc::from(spec))).map_err(|fault| fault.invalid)
}

fn is_for_gator(constraint: Node<'_>) -> bool {
    let points = constraint.all_at("/spec/scopedEnforcementActions/*/enforcementPoints/*/name");
    constraint.str_at("/spec/enforcementAction") != Some("scoped")
        || points.iter().any(|name| matches!(name.as_str(), Some("*" | "gator.gatekeeper.sh")))
}

/// A document that does not take the edit is left for the converter to refuse.
fn edited(document: Node<'_>, edit: Edit) -> Doc {
    apply(document, &[edit]).unwrap_or_else(|_| document.to_doc())
}
