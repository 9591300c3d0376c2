//! What an object takes of a quota or a budget. The host sums this, and a policy asks it of its own object.

pub mod pod;
pub mod workload;

use serde::{Deserialize, Serialize};

use crate::{Kind, Node, Quantity, pointer};

/// What a lookup can sum.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Measure {
    /// One for each object.
    Objects,
    /// One for each Pod that has not ended.
    Pods,
    /// What the Pods that have not ended request of this resource, as the scheduler counts it.
    Requests(String),
    /// The same for their limits.
    Limits(String),
    /// What Kueue Workloads hold of `resource`, once they are admitted or Ready under one of `checks`. The slices of
    /// elastic jobs are left out, since their shares depend on each other.
    Reserved { resource: String, checks: Vec<String> },
}

impl Measure {
    /// What one object adds. A Pod that is still terminating after its grace period is for the caller to leave out.
    pub fn of<'a, P: Part<'a>>(&'a self, object: &P) -> Result<Quantity, P::Error> {
        match self {
            Self::Objects => Ok(Quantity::from_units(1)),
            Self::Reserved { resource, checks } => {
                let counts = !workload::is_slice(object)? && workload::has_share(object, checks)?;
                if counts { workload::held(object, resource) } else { Ok(Quantity::ZERO) }
            }
            _ if pod::is_finished(object)? => Ok(Quantity::ZERO),
            Self::Pods => Ok(Quantity::from_units(1)),
            Self::Requests(resource) => pod::amount(&object.get("spec"), "requests", resource),
            Self::Limits(resource) => pod::amount(&object.get("spec"), "limits", resource),
        }
    }

    /// Whether it counts only the Pods that have not ended.
    pub fn is_of_pods(&self) -> bool {
        matches!(self, Self::Pods | Self::Requests(_) | Self::Limits(_))
    }

    /// Pointers to all that it reads of an object.
    pub fn parts(&self) -> Vec<String> {
        let (parts, amounts) = match self {
            Self::Objects => (&[][..], None),
            Self::Pods | Self::Requests(_) | Self::Limits(_) => (&pod::PARTS[..], None),
            Self::Reserved { resource, .. } => (&workload::PARTS[..], Some(pointer::join(workload::AMOUNTS, resource))),
        };
        ["/metadata/name"].iter().chain(parts).map(|part| (*part).to_owned()).chain(amounts).collect()
    }
}

/// A place in an object, which may be absent. The host has a [`Node`], and a policy a field that knows its path.
pub trait Part<'a>: Sized {
    /// For a value of the wrong type.
    type Error;

    fn get(&self, key: &'a str) -> Self;
    fn items(&self) -> Result<impl Iterator<Item = Self>, Self::Error>;
    fn str(&self) -> Result<Option<&'a str>, Self::Error>;
    fn int(&self) -> Result<Option<i64>, Self::Error>;
    fn quantity(&self) -> Result<Option<Quantity>, Self::Error>;
}

impl<'a> Part<'a> for Node<'a> {
    type Error = String;

    fn get(&self, key: &'a str) -> Self {
        Node::get(*self, key).unwrap_or(Node::NULL)
    }

    fn items(&self) -> Result<impl Iterator<Item = Self>, String> {
        typed(*self, "a list", (self.kind() == Kind::List).then_some(())).map(|_| Node::items(*self))
    }

    fn str(&self) -> Result<Option<&'a str>, String> {
        typed(*self, "a string", self.as_str())
    }

    fn int(&self) -> Result<Option<i64>, String> {
        typed(*self, "an integer", self.as_i64())
    }

    fn quantity(&self) -> Result<Option<Quantity>, String> {
        let text = typed(*self, "a quantity", self.as_str().or_else(|| self.number_text()))?;
        text.map(str::parse::<Quantity>).transpose().map_err(|error| error.to_string())
    }
}

fn typed<T>(node: Node<'_>, wanted: &str, read: Option<T>) -> Result<Option<T>, String> {
    if read.is_some() || node.is_null() {
        Ok(read)
    } else {
        Err(format!("expected {wanted}, found {}", node.kind().noun()))
    }
}
