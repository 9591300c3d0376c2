//! The variables that a request gives. Each part is fetched from the host when it is first read.

use std::rc::Rc;

use stile_cel::{Fault, Input, Inputs, Outcome, Value, fault};
use stile_policy::{Field, Query, Review};
use stile_values::Node;

use crate::generator::Generator;
use crate::host::{authorize, unreadable};
use crate::kyverno::{self, Exception, Kyverno, Registry};

#[derive(Clone)]
pub struct ReviewInputs<'a> {
    pub review: &'a Review<'a>,
    params: Node<'a>,
    pub namespace: Option<Node<'a>>,
    /// The object, once a mutation has changed it.
    pub mutated: Option<Node<'a>>,
    pub kyverno: Option<&'a Kyverno>,
    /// Those that match the request.
    pub exceptions: Vec<&'a Exception>,
    /// Only while objects are being generated.
    pub generator: Option<Rc<Generator>>,
    pub registry: Rc<Registry>,
}

impl<'a> ReviewInputs<'a> {
    pub fn new(review: &'a Review<'a>, params: Node<'a>, kyverno: Option<&'a Kyverno>) -> Self {
        Self {
            review,
            params,
            namespace: None,
            mutated: None,
            kyverno,
            exceptions: Vec::new(),
            generator: None,
            registry: Rc::default(),
        }
    }

    /// The object of the request, or the one that it deletes.
    pub fn trigger(&self) -> stile_policy::Result<Node<'a>> {
        let object = self.review.object().raw()?;
        if object.is_null() { self.review.old_object().raw() } else { Ok(object) }
    }

    /// The namespace to which the policy is confined.
    pub fn home(&self) -> Option<&'a str> {
        self.kyverno?.namespace.as_deref()
    }

    pub fn may_write(&self, object: Node<'_>) -> bool {
        self.home().is_none_or(|home| object.str_at("/metadata/namespace") == Some(home))
    }

    fn field(&self, input: Input) -> Option<Field<'a>> {
        match input {
            Input::Object => self.mutated.is_none().then(|| self.review.object()),
            Input::OldObject => Some(self.review.old_object()),
            Input::Request => Some(self.review.request()),
            Input::Params | Input::Namespace => None,
        }
    }

    fn find_namespace(&self) -> stile_policy::Result<Node<'a>> {
        let resource = self.review.request().get("resource");
        let is_one = resource.get("resource").str()? == Some("namespaces") && resource.get("group").str()? == Some("");
        let Some(name) = self.review.namespace()?.filter(|_| !is_one) else { return Ok(Node::NULL) };
        let found = self.review.lookup(&Query::of("Namespace").name(name))?;
        found.first().ok_or_else(|| stile_policy::Error::new(format!("namespace {name:?} was not found")))?.raw()
    }
}

impl<'a> Inputs<'a> for ReviewInputs<'a> {
    fn whole(&mut self, input: Input) -> Result<Node<'a>, Fault> {
        match (self.field(input), self.namespace) {
            (Some(field), _) => field.raw().map_err(unreadable),
            (None, _) if input == Input::Params => Ok(self.params),
            (None, _) if input == Input::Object => Ok(self.mutated.unwrap_or(Node::NULL)),
            (None, Some(known)) => Ok(known),
            (None, None) => Ok(*self.namespace.insert(self.find_namespace().map_err(unreadable)?)),
        }
    }

    fn part(&self, input: Input, in_metadata: bool, key: &'a str) -> Option<Node<'a>> {
        let root = self.field(input)?;
        let parent = if in_metadata { root.get("metadata") } else { root };
        let found = parent.get(key).raw().ok()?;
        let has_parent = || {
            let usual: &[&str] = if in_metadata { &["name", "generateName"] } else { &["kind"] };
            usual.iter().any(|key| parent.get(*key).is_set().unwrap_or_default())
        };
        // The host does not tell null from absent, and an object may hold a null, as a Role with no rules does.
        let is_absent = || (in_metadata || input == Input::Request) && has_parent();
        (!found.is_null() || is_absent()).then_some(found)
    }

    fn authorize(&self, spec: Node<'_>) -> Result<Node<'a>, Fault> {
        authorize(self.review, spec)
    }

    fn time_zone(&self, name: &str) -> Option<Vec<u8>> {
        self.review.time_zone(name)
    }

    fn kyverno(&self, function: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
        match (function.split('.').next(), &self.generator) {
            (Some("generator"), Some(generator)) => return generator.apply(self.home(), arguments),
            (Some("generator"), None) => return Err(fault("generator.Apply works only in a policy with generate")),
            (Some("resource" | "globalContext"), Some(generator)) => generator.has_read_cluster.set(true),
            _ => {}
        }
        let settings = self.kyverno.ok_or(Fault::NoOverload)?;
        (self.registry.call(self.review, settings, function, arguments))
            .unwrap_or_else(|| kyverno::call(self.review, settings, &self.exceptions, function, arguments))
    }
}
