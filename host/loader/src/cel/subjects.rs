//! The types of `object`, `request` and `namespaceObject`.

use std::sync::LazyLock;

use stile_api::{API_VERSION, KindPattern};
use stile_object::kinds::{SUBRESOURCE_KINDS, plural, split_api_version};
use stile_object::schema::{Schemas, bundled_kinds};
use stile_pipeline::LoadedPolicy;

use super::types::{Form, Leaf, Place, Root, Type};

static INPUTS: LazyLock<Schemas> = LazyLock::new(|| {
    let mut schemas = Schemas::default();
    let documents = stile_manifest::parse("inputs.yaml", include_bytes!("inputs.yaml")).expect("it is YAML");
    documents.iter().for_each(|document| schemas.add_crd(document.doc.root()));
    schemas
});

pub struct Subjects<'a> {
    pub object: Type<'a>,
    pub request: Type<'a>,
    pub namespace: Type<'a>,
}

impl<'a> Subjects<'a> {
    /// A pod template comes to a Pod's policy as a Pod, so it adds no kind.
    pub fn of(loaded: &LoadedPolicy, schemas: &'a Schemas) -> Self {
        let mut patterns = loaded.kinds().to_vec();
        patterns.extend(carried(loaded).map(|kind| KindPattern { group: None, kind: Some(kind.into()) }));
        let object = patterns.iter().flat_map(|pattern| matching(pattern, schemas)).collect();
        let (request, namespace) = (input("request", "request"), of_kind(schemas, "v1", "Namespace"));
        Self { object, request: Type(vec![request]), namespace: Type(vec![namespace]) }
    }

    pub fn admit_any_kind(&mut self) {
        self.object.0.push(any_kind());
    }
}

/// The kinds that come with the subresources that it sees.
fn carried(loaded: &LoadedPolicy) -> impl Iterator<Item = &'static str> {
    SUBRESOURCE_KINDS.into_iter().filter_map(move |(kind, _, path)| {
        let (parent, subresource) = path.split_once('/')?;
        let is_parent =
            |pattern: &KindPattern| parent == "*" || pattern.kind.as_deref().is_none_or(|own| plural(own) == parent);
        let is_seen = loaded.lists_subresource(subresource) && loaded.kinds().iter().any(is_parent);
        (is_seen || (kind == "Binding" && loaded.guards_pods())).then_some(kind)
    })
}

fn matching<'a>(pattern: &KindPattern, schemas: &'a Schemas) -> Vec<Form<'a>> {
    match pattern.kind.as_deref() {
        // Only the groups of Kubernetes itself can gain no custom kind.
        None if !bundled_kinds().any(|(group, _)| pattern.group.as_deref() == Some(group)) => return vec![any_kind()],
        Some(kind) if pattern.matches_group("") => {
            let streams = ["PodAttachOptions", "PodExecOptions", "PodPortForwardOptions"];
            if let Some(kind) = streams.into_iter().find(|known| *known == kind) {
                return vec![input(kind, kind)];
            }
        }
        _ => {}
    }
    let mut versions: Vec<(&str, &str)> = schemas
        .versions()
        .filter(|(api_version, kind)| pattern.matches(split_api_version(api_version).0, kind))
        .collect();
    if versions.is_empty() {
        return vec![any_kind()];
    }
    // The shortest version is the stable one, and messages speak of the first.
    versions.sort_by_key(|(api_version, kind)| (api_version.len(), *api_version, *kind));
    versions.into_iter().map(|(api_version, kind)| of_kind(schemas, api_version, kind)).collect()
}

fn of_kind<'a>(schemas: &'a Schemas, api_version: &'a str, kind: &'a str) -> Form<'a> {
    let root = Root { schemas, api_version, kind, name: kind, hidden: 0 };
    Form::bare(Leaf::Map(Place { root, path: String::new() }))
}

/// Only its `metadata` is known.
fn any_kind<'a>() -> Form<'a> {
    input("anyKind", "an object")
}

fn input<'a>(field: &str, name: &'a str) -> Form<'a> {
    let root = Root { schemas: &INPUTS, api_version: API_VERSION, kind: "Inputs", name, hidden: field.len() + 1 };
    Form::bare(Leaf::Map(Place { root, path: format!("/{field}") }))
}
