//! The files that `check` was given, as objects and requests.

use std::collections::HashMap;
use std::path::PathBuf;

use stile_batch::{Progress, in_order};
use stile_manifest::Manifest;
use stile_object::schema::decode;
use stile_object::workload::Workloads;
use stile_object::{Head, Request, Requester, Submission, kinds};
use stile_pipeline::{Context, FileContext};
use stile_values::{Kind, Node};

/// The documents of some files, and what stood in the way of reading the rest.
#[derive(Default)]
pub struct Inputs {
    pub manifests: Vec<Manifest>,
    /// Each starts with its place.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
}

impl Inputs {
    pub fn read(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let (mut inputs, mut progress, mut done) = (Self::default(), Progress::start(), 0);
        let files: Vec<_> = paths
            .iter()
            .flat_map(|path| stile_manifest::files(path).into_iter().map(move |file| (path, file)))
            .collect();
        let count = files.len();
        in_order(
            files.into_iter(),
            async |(path, file)| file.and_then(|file| Ok((stile_manifest::read(&file)?, file == *path))),
            async |read| {
                match read {
                    Ok((manifests, is_named)) => {
                        manifests.into_iter().for_each(|manifest| inputs.add(manifest, is_named))
                    }
                    Err(error) => inputs.problems.push(error.to_string()),
                }
                done += 1;
                progress.show(|| format!("read {done} of {count} files"));
                Ok(())
            },
        )?;
        Ok(inputs)
    }

    /// A folder holds other YAML too, such as a chart's values. A file given by name must hold objects.
    fn add(&mut self, manifest: Manifest, is_named: bool) {
        let root = manifest.doc.root();
        if root.get("apiVersion").or(root.get("kind")).is_some() || Request::is_request(root) {
            return self.manifests.push(manifest);
        }
        let reason = match root.kind() {
            Kind::Map => "it has neither apiVersion nor kind".to_owned(),
            other => format!("it is {}", other.noun()),
        };
        if is_named {
            self.problems.push(format!("{}: not a Kubernetes object: {reason}", place(&manifest)));
        } else {
            self.notes.push(format!("{}: skipped, as it is not a Kubernetes object: {reason}", place(&manifest)));
        }
    }
}

/// Where a document is, for a message about the document itself.
pub fn place(manifest: &Manifest) -> String {
    place_on(manifest, manifest.line)
}

/// Where a field is, or its nearest parent if it is missing.
pub fn place_at(manifest: &Manifest, path: &str) -> String {
    place_on(manifest, manifest.line_of(path))
}

fn place_on(manifest: &Manifest, line: usize) -> String {
    let origin = manifest.origin.as_ref().map(|origin| format!(" ({origin})")).unwrap_or_default();
    format!("{}:{line}{origin}", manifest.source)
}

/// Group, kind, namespace and name.
type Identity<'a> = (&'a str, &'a str, Option<&'a str>, &'a str);

/// Makes of each document the request that the API server would.
pub struct Submitter<'a> {
    context: &'a FileContext,
    workloads: &'a Workloads,
    namespace: &'a str,
    requester: Requester,
    old: HashMap<Identity<'a>, Node<'a>>,
}

impl<'a> Submitter<'a> {
    pub fn new(
        context: &'a FileContext,
        workloads: &'a Workloads,
        namespace: &'a str,
        requester: Requester,
        old: &'a [Manifest],
    ) -> Self {
        let mut submitter = Self { context, workloads, namespace, requester, old: HashMap::new() };
        let objects = old.iter().map(|manifest| manifest.doc.root());
        submitter.old = objects.filter_map(|object| Some((submitter.identity(object)?, object))).collect();
        submitter
    }

    fn identity(&self, object: Node<'a>) -> Option<Identity<'a>> {
        let (group, _) = kinds::split_api_version(object.str_at("/apiVersion")?);
        let name = object.str_at("/metadata/name").filter(|name| !name.is_empty())?;
        Some((group, object.str_at("/kind")?, self.context.namespace_of(object, self.namespace), name))
    }

    pub fn request(&self, manifest: &'a Manifest) -> anyhow::Result<Request> {
        let object = manifest.doc.root();
        if Request::is_request(object) {
            return Ok(Request::read(object)?);
        }
        // `namespace: no` is a boolean. Judging it in the default namespace would be a verdict on another object.
        for key in ["name", "namespace"] {
            let found = object.get("metadata").and_then(|metadata| metadata.get(key)).map_or(Kind::Null, Node::kind);
            anyhow::ensure!(
                matches!(found, Kind::String | Kind::Null),
                "metadata.{key} is {}, not a string",
                found.noun()
            );
        }
        let request = Request::submit(&Submission {
            object,
            old_object: self.identity(object).and_then(|identity| self.old.get(&identity).copied()),
            namespace: self.context.namespace_of(object, self.namespace),
            requester: &self.requester,
        })?
        .undecoded();
        self.refuse_misspelt_kind(&request.head)?;
        Ok(self.context.catalog().with_true_plural(request))
    }

    /// No policy matches `kind: pod`, so it would pass for allowed.
    fn refuse_misspelt_kind(&self, head: &Head) -> anyhow::Result<()> {
        let Head { group, kind, .. } = head;
        anyhow::ensure!(
            kind.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
            "{kind:?} is not the name of a kind"
        );
        let api_version = head.api_version();
        if let Some((known_version, known)) = decode::intended_kind(&api_version, kind, &self.context.schemas()) {
            anyhow::bail!("there is no kind {kind} in {api_version}; write {known} and {known_version}");
        }
        let mut workloads = self.workloads.kinds().iter().filter(|_| self.workloads.get(group, kind).is_none());
        match workloads.find(|known| known.group == *group && known.kind.eq_ignore_ascii_case(kind)) {
            Some(known) => anyhow::bail!("there is no kind {kind} in {api_version}; write {}", known.kind),
            None => Ok(()),
        }
    }
}
