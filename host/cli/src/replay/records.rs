//! Reading decision records, from files or from among the lines of a log.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Deserialize;
use stile_pipeline::Effect;
use stile_values::{Doc, Edit, Kind, MAX_REVIEW_BYTES, Node, PatchOp, apply};
use stile_webhook::RECORD_VERSION;

use crate::check::verdict;

/// Room for a review, and for what the policies made of it.
const MAX_LINE_BYTES: u64 = 4 * MAX_REVIEW_BYTES as u64;
/// Such a file is decoded whole.
const MAX_UTF16_BYTES: usize = 64 << 20;
/// Those of a record around a patch's value.
const WRAPPER_LEVELS: usize = 5;
const START: &str = r#"{"record":"#;

/// What the commands need of a record. Fields that a later Stile adds are passed over.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    #[serde(deserialize_with = "time")]
    pub time: Timestamp,
    pub uid: String,
    pub phase: String,
    pub operation: String,
    pub dry_run: bool,
    pub allowed: bool,
    pub object: Object,
    pub requester: Requester,
    pub workload: Option<String>,
    pub policies: Vec<Policy>,
    #[serde(skip)]
    pub request: Option<Doc>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Object {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub generate_name: String,
    pub uid: String,
}

#[derive(Deserialize)]
pub struct Requester {
    pub user: String,
}

#[derive(Deserialize)]
pub struct Policy {
    pub name: String,
    pub digest: Option<String>,
    #[serde(default)]
    pub violations: Vec<Finding>,
    #[serde(default)]
    pub errors: Vec<Finding>,
    /// A record does not say whether an `add` is to a list.
    #[serde(skip)]
    pub patch: Vec<PatchOp>,
}

#[derive(Deserialize)]
pub struct Finding {
    pub rule: Option<String>,
    pub path: Option<String>,
    #[serde(default)]
    pub message: String,
    pub effect: String,
    pub exemption: Option<Exemption>,
}

#[derive(Deserialize)]
pub struct Exemption {
    pub name: String,
    pub owner: String,
    pub approval: Option<String>,
    pub expires: String,
    pub requester: Option<String>,
}

fn time<'de, D: serde::Deserializer<'de>>(text: D) -> Result<Timestamp, D::Error> {
    String::deserialize(text)?.parse().map_err(serde::de::Error::custom)
}

impl Record {
    /// None for a line that is something else.
    fn parse(line: &str) -> Option<Result<Self, String>> {
        let json = Some(without_prefix(line)).filter(|json| json.starts_with('{') && json.contains(r#""record""#))?;
        let doc = match Doc::parse_wrapped(json.as_bytes(), WRAPPER_LEVELS) {
            Ok(doc) => doc,
            Err(error) => return json.starts_with(START).then(|| Err(error.to_string())),
        };
        let version = doc.root().str_at("/record").filter(|version| version.starts_with("stile.dev/"))?;
        if version != RECORD_VERSION {
            return Some(Err(format!("it is of version {version}, and this Stile reads {RECORD_VERSION}")));
        }
        Some(Self::read(doc.root()))
    }

    fn read(root: Node<'_>) -> Result<Self, String> {
        let mut record = Self::deserialize(root).map_err(|error| error.to_string())?;
        record.request = root.get("request").map(Node::to_doc);
        for (policy, node) in record.policies.iter_mut().zip(root.get("policies").unwrap_or(Node::NULL).items()) {
            let ops = node.get("patch").unwrap_or(Node::NULL).items().map(read_op);
            policy.patch = ops.collect::<Option<_>>().ok_or("a patch is malformed")?;
        }
        Ok(record)
    }

    pub fn is_creation(&self) -> bool {
        self.operation == "CREATE"
    }

    /// Each with its policy.
    pub fn findings(&self, effect: Effect) -> impl Iterator<Item = (&Policy, &Finding)> {
        let all = self.policies.iter().flat_map(|it| it.violations.iter().chain(&it.errors).map(move |one| (it, one)));
        all.filter(move |(_, finding)| finding.effect == effect.as_str())
    }

    /// `object` as the recorded patches left it; none if they do not fit.
    pub fn patched(&self, object: Node<'_>) -> Option<Doc> {
        let mut ops = self.policies.iter().flat_map(|policy| policy.patch.iter().cloned());
        ops.try_fold(object.to_doc(), |object, mut op| {
            if let PatchOp::Add { path, in_list, .. } = &mut op {
                *in_list = object.root().at(path.rsplit_once('/')?.0)?.kind() == Kind::List;
            }
            apply(object.root(), &[Edit::from(op)]).ok()
        })
    }
}

impl Finding {
    /// In the terms that the reports share, without its Exemption.
    pub fn of<'a>(&'a self, policy: &'a Policy, effect: Effect) -> verdict::Finding<'a> {
        let (rule, path) = (self.rule.as_deref(), self.path.as_deref());
        verdict::Finding { policy: &policy.name, rule, path, message: &self.message, effect, exemption: None }
    }
}

impl Object {
    /// Such as `Pod shop/web`, or `Pod shop/web-*` while the name is still to be generated.
    pub fn title(&self) -> String {
        let name = if self.name.is_empty() { format!("{}*", self.generate_name) } else { self.name.clone() };
        format!("{} {}{}{name}", self.kind, self.namespace, if self.namespace.is_empty() { "" } else { "/" })
    }
}

fn read_op(op: Node<'_>) -> Option<PatchOp> {
    let (path, value) = (op.str_at("/path")?.to_owned(), op.get("value").map(Node::to_doc));
    match op.str_at("/op")? {
        "add" => Some(PatchOp::Add { path, value: value?, in_list: false }),
        "replace" => Some(PatchOp::Replace { path, value: value? }),
        "remove" => Some(PatchOp::Remove { path }),
        _ => None,
    }
}

/// Takes off what `kubectl logs --prefix --timestamps` adds, and no more: a line of the log may quote anything.
fn without_prefix(line: &str) -> &str {
    let line = line.trim_start_matches('\u{feff}').trim();
    let line =
        line.split_once(' ').filter(|(pod, _)| pod.starts_with('[') && pod.ends_with(']')).map_or(line, |it| it.1);
    line.split_once(' ').filter(|(time, _)| time.parse::<Timestamp>().is_ok()).map_or(line, |(_, rest)| rest)
}

/// A record, or why one cannot be read.
pub struct Line {
    pub source: String,
    pub number: usize,
    pub record: Result<Record, String>,
}

impl Line {
    pub fn place(&self) -> String {
        format!("{}:{}", self.source, self.number)
    }
}

/// Each record in turn, so that a file of any size fits. An error is a file that cannot be read.
pub fn read(paths: &[PathBuf]) -> impl Iterator<Item = Result<Line>> {
    paths.iter().flat_map(|path| {
        let (mut input, mut number) = (None, 0);
        let mut next = move || loop {
            let (mut bytes, open) = (Vec::new(), input.take().map_or_else(|| open(path), Ok)?);
            if input.insert(open).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes)? == 0 {
                return anyhow::Ok(None);
            }
            number += 1;
            if let Some(record) = Record::parse(&String::from_utf8_lossy(&bytes)) {
                return Ok(Some(Line { source: path.display().to_string(), number, record }));
            }
        };
        std::iter::from_fn(move || next().with_context(|| format!("cannot read {}", path.display())).transpose())
    })
}

fn open(path: &Path) -> Result<Box<dyn BufRead>> {
    let file: Box<dyn Read> = if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut input = BufReader::new(file);
    match input.fill_buf()? {
        [0x1f, 0x8b, ..] => anyhow::bail!("it is compressed; pipe it through zcat"),
        // As PowerShell saves a command's output.
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            let mut bytes = Vec::new();
            input.take(MAX_UTF16_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            anyhow::ensure!(bytes.len() <= MAX_UTF16_BYTES, "it is neither UTF-8, nor UTF-16 of at most 64 MiB");
            Ok(Box::new(Cursor::new(stile_object::decode_text(&bytes)?.into_owned())))
        }
        _ => Ok(Box::new(input)),
    }
}
