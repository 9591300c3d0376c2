//! The variables that a request gives. Each part is fetched from the host when it is first read.

use stile_cel::{Fault, Input, Inputs, fault};
use stile_policy::{Field, Query, Review};
use stile_values::Node;

pub struct ReviewInputs<'a> {
    review: &'a Review<'a>,
    params: Node<'a>,
    namespace: Option<Node<'a>>,
}

fn unreadable(error: stile_policy::Error) -> Fault {
    fault(error.to_string())
}

impl<'a> ReviewInputs<'a> {
    pub fn new(review: &'a Review<'a>, params: Node<'a>) -> Self {
        Self { review, params, namespace: None }
    }

    fn field(&self, input: Input) -> Option<Field<'a>> {
        match input {
            Input::Object => Some(self.review.object()),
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
}
