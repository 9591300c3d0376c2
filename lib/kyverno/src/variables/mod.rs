//! The variables of one evaluation. A context entry is loaded when something first reads it.

mod given;
mod images;
mod request;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value as Json;
use stile_jmespath::{Error, Scope, Value};
use stile_policy::{Operation, Review};
use stile_values::{Doc, Node};

use self::given::Answer;
pub use self::given::Given;
pub use self::images::{Extractors, FoundImage};
use self::request::Request;
use crate::context::{Cluster, Entry, GlobalEntry, failed};
use crate::reads::{Read, Reads};
use crate::template::Env;

/// What a rule's variables draw on, besides the request and its own context.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub home: Option<&'a str>,
    pub globals: &'a BTreeMap<String, GlobalEntry>,
    pub extractors: &'a Extractors,
    pub given: &'a Given,
    pub responses: &'a BTreeMap<String, Json>,
}

pub struct Variables<'a> {
    pub review: &'a Review<'a>,
    pub request: Request<'a>,
    pub reads: Reads,
    /// The stored object that the rule is changing or may delete.
    pub target: Cell<Option<Node<'a>>>,
    pub has_read_cluster: Cell<bool>,
    sources: Sources<'a>,
    /// A later one hides an earlier one of the same name.
    bindings: RefCell<Vec<Binding<'a>>>,
    images: RefCell<Option<Loaded<'a>>>,
    seeds: Cell<u64>,
}

#[derive(Clone)]
enum Binding<'a> {
    Entry(&'a Entry, Option<Loaded<'a>>),
    Element { depth: usize, index: usize, value: Value<'a> },
    Named(&'a str, Value<'a>),
}

/// A value, and what was read to make it.
type Loaded<'a> = (Option<Value<'a>>, Vec<Read>);

/// The variables as something sees them that comes after the first `visible` bindings.
struct View<'v, 'a> {
    variables: &'v Variables<'a>,
    visible: usize,
    is_braced: bool,
}

impl<'a> Variables<'a> {
    pub fn new(review: &'a Review<'a>, sources: Sources<'a>) -> Result<Self, Error> {
        Ok(Self {
            review,
            request: Request::new(review)?,
            reads: Reads::default(),
            target: Cell::default(),
            has_read_cluster: Cell::default(),
            sources,
            bindings: RefCell::default(),
            images: RefCell::default(),
            seeds: Cell::default(),
        })
    }

    pub fn with_env<T>(&self, work: impl FnOnce(Env<'_, 'a>) -> T) -> T {
        let visible = self.bindings.borrow().len();
        self.with_view(visible, work)
    }

    fn with_view<T>(&self, visible: usize, work: impl FnOnce(Env<'_, 'a>) -> T) -> T {
        let [scope, braced] = [false, true].map(|is_braced| View { variables: self, visible, is_braced });
        work(Env { scope: &scope, braced: &braced, reads: &self.reads, has_target: self.target.get().is_some() })
    }

    /// How a field of the object that is being changed is merged.
    pub fn schema(&self, path: &str) -> Option<Doc> {
        match self.target.get() {
            Some(target) => self.review.schema_of(target.str_at("/apiVersion")?, target.str_at("/kind")?, path),
            None => self.review.schema(path),
        }
    }

    pub fn with_context<T>(&self, context: &'a [Entry], work: impl FnOnce() -> T) -> T {
        self.with(context.iter().map(|entry| Binding::Entry(entry, None)), work)
    }

    /// `depth` counts the `foreach` lists around this element's own.
    pub fn with_element<T>(&self, depth: usize, index: usize, value: Value<'a>, work: impl FnOnce() -> T) -> T {
        self.with([Binding::Element { depth, index, value }], work)
    }

    pub fn with_values<T>(
        &self,
        values: impl IntoIterator<Item = (&'a str, Value<'a>)>,
        work: impl FnOnce() -> T,
    ) -> T {
        self.with(values.into_iter().map(|(name, value)| Binding::Named(name, value)), work)
    }

    pub fn cluster(&self) -> Cluster<'a> {
        Cluster { review: self.review, home: self.sources.home, responses: self.sources.responses }
    }

    /// As in Kyverno, a kind's own extractors take the place of those for containers.
    pub fn images_to_verify(&self) -> Result<Vec<FoundImage>, Error> {
        let (object, extractors) = (self.review.object().raw().map_err(failed)?, self.sources.extractors);
        let with_containers = !extractors.contains_key(object.str_at("/kind").unwrap_or_default());
        self.with_view(0, |env| images::list(object, "/object", with_containers, extractors, env))
    }

    fn with<T>(&self, bindings: impl IntoIterator<Item = Binding<'a>>, work: impl FnOnce() -> T) -> T {
        let count = self.bindings.borrow().len();
        self.bindings.borrow_mut().extend(bindings);
        let result = work();
        self.bindings.borrow_mut().truncate(count);
        result
    }

    fn bound(&self, name: &str, visible: usize) -> Result<Option<Value<'a>>, Error> {
        let numbered = |prefix: &str, depth: usize| {
            name.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.parse() == Ok(depth))
        };
        let is_named = |binding: &Binding<'a>| match binding {
            Binding::Entry(entry, _) => entry.name == name,
            Binding::Named(own, _) => *own == name,
            Binding::Element { depth, .. } => numbered("element", *depth) || numbered("elementIndex", *depth),
        };
        let Some(at) = self.bindings.borrow()[..visible].iter().rposition(is_named) else { return Ok(None) };
        let binding = self.bindings.borrow()[at].clone();
        match binding {
            Binding::Named(_, value) => {
                self.reads.add(Read::Other);
                Ok(Some(value))
            }
            Binding::Element { index, value, .. } => {
                self.reads.add(Read::Other);
                Ok(Some(if name.starts_with("elementIndex") { (index as f64).into() } else { value }))
            }
            Binding::Entry(entry, _) if entry.reads_the_cluster() && self.sources.given.get(name).is_some() => Ok(None),
            Binding::Entry(entry, loaded) => {
                self.has_read_cluster.set(self.has_read_cluster.get() || entry.reads_the_cluster());
                let (cluster, globals) = (self.cluster(), self.sources.globals);
                let loaded =
                    self.once(loaded, || self.with_view(at, |env| entry.load(env, cluster, globals).map(Some)));
                let loaded = loaded.map_err(|error| match error {
                    // A `foreach` skips a list for which this is the reason.
                    Error::Missing(_) => error,
                    Error::Failed(problem) => format!("context entry {name}: {problem}").into(),
                    Error::Unable(problem) => Error::Unable(format!("context entry {name}: {problem}")),
                })?;
                self.bindings.borrow_mut()[at] = Binding::Entry(entry, Some(loaded.clone()));
                Ok(loaded.0)
            }
        }
    }

    /// What was `loaded` before counts as read again.
    fn once(
        &self,
        loaded: Option<Loaded<'a>>,
        load: impl FnOnce() -> Result<Option<Value<'a>>, Error>,
    ) -> Result<Loaded<'a>, Error> {
        if let Some(loaded) = loaded {
            loaded.1.iter().for_each(|read| self.reads.add(read.clone()));
            return Ok(loaded);
        }
        let count = self.reads.count();
        Ok((load()?, self.reads.distinct_since(count)))
    }

    fn images(&self) -> Result<Option<Value<'a>>, Error> {
        let (object, root) = match self.request.operation {
            Operation::Delete => (self.review.old_object(), "/oldObject"),
            _ => (self.review.object(), "/object"),
        };
        let load =
            || self.with_view(0, |env| images::of(object.raw().map_err(failed)?, root, self.sources.extractors, env));
        let loaded = self.once(self.images.take(), load)?;
        Ok(self.images.borrow_mut().insert(loaded).0.clone())
    }

    fn built_in(&self, path: &[String], is_braced: bool) -> Answer<'a> {
        let value = match path[0].as_str() {
            "request" => return self.request.variable(path, is_braced, &self.reads),
            "images" => self.images()?,
            "target" => self.target.get().map(Value::from),
            name @ ("serviceAccountName" | "serviceAccountNamespace") => {
                self.reads.add_pointer("/userInfo/username");
                let (namespace, account) = self.request.service_account()?;
                Some(if name == "serviceAccountName" { account } else { namespace }.into())
            }
            _ => None,
        };
        Ok(value.map(|value| (value, 1)))
    }

    fn field(&self, name: &'static str) -> Result<&'a str, Error> {
        let text = self.review.request().get(name).str().map_err(failed)?;
        text.ok_or_else(|| format!("the host does not give /{name}").into())
    }
}

impl<'a> View<'_, 'a> {
    fn everything(&self) -> Result<Value<'a>, Error> {
        let mut names =
            ["request", "images", "target", "serviceAccountName", "serviceAccountNamespace"].map(String::from).to_vec();
        for binding in &self.variables.bindings.borrow()[..self.visible] {
            match binding {
                // As in Kyverno, only an entry that was named has been loaded.
                Binding::Entry(entry, loaded) => names.extend(loaded.as_ref().map(|_| entry.name.clone())),
                Binding::Named(name, _) => names.push((*name).to_owned()),
                Binding::Element { .. } => names.extend(["element".into(), "elementIndex".into()]),
            }
        }
        let mut all = BTreeMap::new();
        for name in names {
            all.extend(self.variable(std::slice::from_ref(&name))?.map(|(value, _)| (name, value)));
        }
        Ok(Value::map(all))
    }
}

impl<'a> Scope<'a> for View<'_, 'a> {
    fn variable(&self, path: &[String]) -> Answer<'a> {
        let Some(name) = path.first() else { return Ok(Some((self.everything()?, 0))) };
        let (variables, given) = (self.variables, self.variables.sources.given);
        match variables.bound(name, self.visible)? {
            Some(element) if name.starts_with("element") => given.over(path, || Ok(Some((element, 1)))),
            Some(value) => Ok(Some((value, 1))),
            None => given.over(path, || variables.built_in(path, self.is_braced)),
        }
    }

    fn now(&self) -> Result<String, Error> {
        self.variables.field("now").map(str::to_owned)
    }

    fn random(&self) -> Result<u64, Error> {
        let mut hasher = DefaultHasher::new();
        let seeds = &self.variables.seeds;
        (self.variables.field("random")?, seeds.replace(seeds.get() + 1)).hash(&mut hasher);
        Ok(hasher.finish())
    }
}
