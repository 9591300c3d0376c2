//! A Helm chart on disk: which files are its own, and which template made an object.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use stile_manifest::{Manifest, Outline};

use super::paths::{leads_down, shown};

pub const CHART_FILE: &str = "Chart.yaml";

pub struct Chart {
    pub folder: PathBuf,
    /// None if it cannot be read, which Helm then reports.
    metadata: Option<Manifest>,
}

impl Chart {
    pub fn in_folder(folder: &Path) -> Option<Self> {
        let file = Some(folder.join(CHART_FILE)).filter(|file| file.is_file())?;
        let documents = stile_manifest::read(&file).unwrap_or_default();
        // A Kubernetes object may be saved under that name too.
        let is_object = documents.iter().any(|document| document.doc.root().get("kind").is_some());
        (!is_object).then(|| Self { folder: folder.to_owned(), metadata: documents.into_iter().next() })
    }

    fn text(&self, path: &str) -> Option<&str> {
        self.metadata.as_ref()?.doc.root().str_at(path)
    }

    pub fn name(&self) -> Option<&str> {
        self.text("/name")
    }

    pub fn shown(&self) -> Arc<str> {
        shown(&self.folder)
    }

    pub fn is_library(&self) -> bool {
        self.text("/type") == Some("library")
    }

    /// Other files in the folder, such as examples, may be manifests in their own right.
    pub fn owns(&self, file: &Path) -> bool {
        let below = file.strip_prefix(&self.folder).ok();
        let Some(first) = below.and_then(|below| below.iter().next()?.to_str()) else { return false };
        let is_object = || {
            let documents = stile_manifest::read(file).unwrap_or_default();
            // Many charts have a value that is called `kind`.
            let has = |document: &Manifest, key: &str| document.doc.root().get(key).is_some();
            documents.iter().any(|it| has(it, "kind") && (has(it, "apiVersion") || has(it, "metadata")))
        };
        matches!(first, CHART_FILE | "requirements.yaml" | "values.yaml" | "templates" | "crds" | "files" | "charts")
            || ((first.starts_with("values") || first == "ci") && !is_object())
    }

    /// Leads each object back to the template that its `# Source:` comment names.
    pub fn trace<'a>(&self, objects: impl Iterator<Item = &'a mut Manifest>, rendered_from: Option<&str>) {
        let (mut templates, mut origin) = (HashMap::new(), None);
        let whole = Outline::at(shown(&self.folder.join(CHART_FILE)), 1);
        for object in objects {
            // Of the documents in a file of `crds`, only the first has the comment.
            origin = object.origin.clone().or(origin);
            let documents = templates.entry(origin.clone()).or_insert_with(|| {
                let below = origin.as_deref().and_then(|origin: &str| origin.split_once('/'));
                below.map(|(_, path)| self.outlines(path)).unwrap_or_default()
            });
            let fit = |document: &&Outline| {
                let fit_of = |keys: &[&str], path: &str| document.fit(keys, object.doc.root().str_at(path)?);
                (fit_of(&["kind"], "/kind"), fit_of(&["metadata", "name"], "/metadata/name"))
            };
            let document = documents.iter().rev().max_by_key(fit).unwrap_or(&whole);
            object.trace_to(rendered_from, document, &[], &[]);
        }
    }

    /// The documents of a template, which may be a subchart's.
    fn outlines(&self, path: &str) -> Vec<Outline> {
        if let Some((alias, below)) = path.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
            let (name, line) = self.dependency(alias).unwrap_or((alias, 1));
            let folders = self.folder.join("charts").read_dir().into_iter().flatten().flatten();
            return match folders.filter_map(|entry| Self::in_folder(&entry.path())).find(|c| c.name() == Some(name)) {
                Some(subchart) => subchart.outlines(below),
                // Nobody edits a packaged subchart.
                None => vec![Outline::at(shown(&self.folder.join(CHART_FILE)), line)],
            };
        }
        let file = self.folder.join(path);
        if !(leads_down(Path::new(path)) && file.is_file()) {
            return Vec::new();
        }
        let (name, text) = (shown(&file), stile_manifest::read_text(&file).unwrap_or_default());
        let documents = Outline::of_template(&name, &text);
        if documents.is_empty() { vec![Outline::at(name, 1)] } else { documents }
    }

    /// The name of the chart that goes by `alias`, and the line that asks for it.
    fn dependency(&self, alias: &str) -> Option<(&str, usize)> {
        let metadata = self.metadata.as_ref()?;
        metadata.doc.root().get("dependencies")?.items().enumerate().find_map(|(index, dependency)| {
            let name = dependency.str_at("/name")?;
            (dependency.str_at("/alias").unwrap_or(name) == alias)
                .then(|| (name, metadata.line_of(&format!("/dependencies/{index}"))))
        })
    }
}
