//! The variables that a request gives, and what else comes from outside an expression.

use stile_values::Node;

use crate::value::{Fault, Outcome, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    Object,
    OldObject,
    Request,
    Params,
    Namespace,
}

impl Input {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "object" => Self::Object,
            "oldObject" => Self::OldObject,
            "request" => Self::Request,
            "params" => Self::Params,
            "namespaceObject" => Self::Namespace,
            _ => return None,
        })
    }

    /// Where it is in the request, if it is.
    pub fn place(self) -> Option<&'static str> {
        match self {
            Self::Object => Some("/object"),
            Self::OldObject => Some("/oldObject"),
            Self::Request => Some(""),
            Self::Params | Self::Namespace => None,
        }
    }
}

/// Where an evaluation gets its inputs. It asks for each part only when an expression reads it.
pub trait Inputs<'a> {
    fn whole(&mut self, input: Input) -> Result<Node<'a>, Fault>;

    /// A field of an input or of its metadata, null if absent, without the rest. None if the whole must be read to tell.
    fn part(&self, input: Input, in_metadata: bool, key: &'a str) -> Option<Node<'a>>;

    /// The `status` of a SubjectAccessReview with this `spec`.
    fn authorize(&self, spec: Node<'_>) -> Result<Node<'a>, Fault>;

    /// The rules of an IANA time zone, in the TZif format.
    fn time_zone(&self, name: &str) -> Option<Vec<u8>>;

    /// Those of Kyverno's functions that read the cluster, the clock or the policy, or that its JMESPath has too.
    fn kyverno(&self, function: &str, arguments: &[Value<'a>]) -> Outcome<'a>;
}
