//! Each target must not panic, and some assert that what was read can be written and read again.

use std::sync::{Arc, LazyLock};

use serde_json::json;
use stile_api::{ConfigSpec, Description, Resource, Verify, read_typed};
use stile_exemption::{Grant, GrantKeys};
use stile_merge::{Dialect, apply_configuration, json_patch, server_side_apply, strategic};
use stile_object::{Query, Request, pod, schema::Schemas, workload::Workloads};
use stile_pipeline::{Context, FileContext};
use stile_signature::{Evidence, Verifier};
use stile_values::{Doc, Edit, Image, ImagePrefix, Node, Projection, Quantity, apply, diff};

/// None if the input was refused.
pub type Target = fn(&[u8]) -> Option<()>;

pub const ALL: [(&str, Target); 11] = [
    ("review", review),
    ("manifest", manifest),
    ("quantity", quantity),
    ("image", image),
    ("grant", grant),
    ("signature", signature),
    ("guest-output", guest_output),
    ("jmespath", crate::jmespath::evaluate),
    ("module", module),
    ("merge", merge),
    ("cel", cel),
];

static WORKLOADS: LazyLock<Workloads> = LazyLock::new(|| Workloads::new(&ConfigSpec::default().workload_kinds));

fn review(bytes: &[u8]) -> Option<()> {
    let request = Request::parse_review(bytes).ok()?;
    let whole = request.to_doc();
    assert_eq!(Doc::parse_wrapped(whole.to_string().as_bytes(), 2).unwrap().root().flat(), whole.root().flat());
    for template in WORKLOADS.templates(&request.head.group, &request.head.kind, request.subject()) {
        pod::with_defaults(template.build_pod(request.subject(), "name", "default").root());
    }
    pod::with_defaults(request.subject());
    Some(())
}

fn manifest(bytes: &[u8]) -> Option<()> {
    let manifests = stile_manifest::parse("fuzz.yaml", bytes).ok()?;
    let documents: Vec<Node<'_>> = manifests.iter().map(|manifest| manifest.doc.root()).collect();
    for (manifest, document) in manifests.iter().zip(&documents) {
        manifest.line_of("/spec/containers/0");
        let written = stile_manifest::to_yaml(*document);
        assert_eq!(stile_manifest::parse("again.yaml", written.as_bytes()).expect(&written)[0].doc, manifest.doc);
        _ = Resource::read(*document);
    }
    FileContext::default().add_existing(documents.iter().copied(), "default");
    stile_import::convert(&documents);
    Some(())
}

fn quantity(bytes: &[u8]) -> Option<()> {
    let quantity: Quantity = str::from_utf8(bytes).ok()?.parse().ok()?;
    quantity.saturating_mul(quantity).saturating_add(quantity).units();
    assert_eq!(quantity.to_string().parse::<Quantity>().unwrap(), quantity);
    Some(())
}

fn image(bytes: &[u8]) -> Option<()> {
    let text = str::from_utf8(bytes).ok()?;
    let (name, prefix) = text.split_once(' ').unwrap_or((text, "docker.io"));
    let image: Image = name.parse().ok()?;
    assert_eq!(image.to_string().parse::<Image>().unwrap(), image);
    prefix.parse::<ImagePrefix>().ok()?.remainder(&image).map(drop)
}

fn grant(bytes: &[u8]) -> Option<()> {
    _ = GrantKeys::default().load(bytes);
    let text = str::from_utf8(bytes).ok()?;
    assert_eq!(Grant::verify(text, &GrantKeys::for_preview(), "default"), None, "a forgery");
    Grant::verify(text, &GrantKeys::unchecked(), "default").map(drop)
}

/// A `spec.verify`, a digest, and a bundle or a layer's payload and annotations, with a zero byte between each.
fn signature(bytes: &[u8]) -> Option<()> {
    let [verify, digest, signed, ref rest @ ..] = bytes.split(|byte| *byte == 0).collect::<Vec<_>>()[..] else {
        return None;
    };
    let evidence = [match rest.first() {
        Some(annotations) => {
            Evidence::SimpleSigning { payload: signed.into(), annotations: serde_json::from_slice(annotations).ok()? }
        }
        None => Evidence::Bundle(signed.into()),
    }];
    let digest = str::from_utf8(digest).ok()?;
    stile_signature::summarize(digest, &evidence);
    Verifier::new(&serde_json::from_slice::<Verify>(verify).ok()?).ok()?.verify(digest, &evidence).ok().map(drop)
}

/// Each line is a description, a query, or `set`, `insert` or `remove` with a path and a value.
fn guest_output(bytes: &[u8]) -> Option<()> {
    let object = Doc::from(json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "labels": {"a/b": "c"}},
        "spec": {"containers": [{"name": "a", "ports": [{"containerPort": 80}]}, {"name": "b"}]},
    }));
    let (context, mut edits) = (FileContext::default(), Vec::new());
    context.store(object.root(), "default");
    for line in str::from_utf8(bytes).ok()?.lines() {
        match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["set", path, json] => edits.push(Edit::Set { path: path.into(), value: Doc::parse(json).ok()? }),
            ["insert", path, json] => edits.push(Edit::Insert { path: path.into(), value: Doc::parse(json).ok()? }),
            ["remove", path] => edits.push(Edit::Remove { path: path.into() }),
            _ => look_up(&Doc::parse(line).ok()?, &context).unwrap_or_default(),
        }
    }
    let changed = apply(object.root(), &edits).ok()?;
    let patch = diff(object.root(), changed.root());
    _ = context.schemas().check("v1", "Pod", &patch);
    assert_eq!(apply(object.root(), &patch.into_iter().map(Edit::from).collect::<Vec<_>>()).unwrap(), changed);
    Some(())
}

fn look_up(output: &Doc, context: &FileContext) -> Option<()> {
    _ = read_typed::<Description>(output.root(), "");
    let query: Query = read_typed(output.root(), "").ok()?;
    let (projection, found): (_, Vec<Arc<Doc>>) = (Projection::new(&query.fields)?, context.lookup(&query).ok()?);
    Doc::build(|out| out.list(|out| found.iter().for_each(|object| projection.write(object.root(), out))));
    Some(())
}

/// A list of a Pod and a patch, which is tried as each sort of patch.
fn merge(bytes: &[u8]) -> Option<()> {
    let input = Doc::parse(bytes).ok()?;
    let (object, patch) = (input.root().at("/0")?, input.root().at("/1")?);
    let schema = |path: &str| Schemas::default().field("v1", "Pod", path);
    let merges = [strategic, stile_kyverno::overlay, apply_configuration, server_side_apply];
    let merged = merges.map(|merge| merge(object, patch, &schema));
    let patched = [Dialect::Strict, Dialect::Kubernetes, Dialect::Kyverno].map(|of| json_patch(object, patch, of));
    if let Ok(strictly) = &patched[0] {
        assert_eq!(patched[1].as_ref(), Ok(strictly));
    }
    let results = merged.iter().chain(&patched).flatten();
    results.clone().for_each(|result| assert_eq!(&Doc::parse(result.to_string()).unwrap(), result));
    (results.count() > 0).then_some(())
}

fn module(bytes: &[u8]) -> Option<()> {
    let component = stile_sandbox::split::SingleModuleComponent::of(bytes).ok()?;
    component.code().and_then(|_| component.image()).ok().map(drop)
}

fn cel(bytes: &[u8]) -> Option<()> {
    stile_cel::parse(str::from_utf8(bytes).ok()?, &["known"], stile_cel::Dialect::Kyverno).ok().map(drop)
}
