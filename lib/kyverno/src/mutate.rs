//! Running a rule's `mutate`.

use serde::Deserialize;
use stile_jmespath::Error;
use stile_values::{Doc, Node};

use crate::conditions::Conditions;
use crate::context::Entry;
use crate::foreach::elements;
use crate::overlay::{Overlay, overlay};
use crate::patch_text::PatchText;
use crate::template::{Query, Template};
use crate::variables::Variables;

#[derive(Deserialize)]
#[serde(try_from = "Written")]
pub enum Mutation {
    FixedMerge(Overlay),
    Merge(Template),
    Operations(Template),
    Foreach(Vec<Loop>),
}

#[derive(Deserialize)]
#[serde(try_from = "Written")]
pub struct Loop {
    list: Query,
    is_descending: bool,
    context: Vec<Entry>,
    preconditions: Conditions,
    mutation: Mutation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    list: Option<Query>,
    order: Option<Order>,
    context: Option<Vec<Entry>>,
    preconditions: Option<Conditions>,
    patch_strategic_merge: Option<Template>,
    patches_json6902: Option<PatchText>,
    foreach: Option<Vec<Loop>>,
}

#[derive(Deserialize, PartialEq)]
enum Order {
    Ascending,
    Descending,
}

impl TryFrom<Written> for Mutation {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let Written { list: None, order: None, context: None, preconditions: None, .. } = written else {
            return Err("list, order, context and preconditions do not belong directly in mutate");
        };
        match (written.patch_strategic_merge, written.patches_json6902, written.foreach) {
            (Some(patch), None, None) => {
                Ok(patch.constant().and_then(Overlay::of).map_or(Self::Merge(patch), Self::FixedMerge))
            }
            (None, Some(PatchText(operations)), None) => Ok(Self::Operations(operations)),
            (None, None, Some(loops)) => Ok(Self::Foreach(loops)),
            _ => Err("give one of patchStrategicMerge, patchesJson6902 and foreach"),
        }
    }
}

impl TryFrom<Written> for Loop {
    type Error = &'static str;

    fn try_from(mut written: Written) -> Result<Self, Self::Error> {
        // A merge puts what it touches first, so going backwards keeps the list's order.
        let is_merge = written.patch_strategic_merge.is_some();
        Ok(Self {
            list: written.list.take().ok_or("an entry of foreach needs a list")?,
            is_descending: written.order.take().map_or(is_merge, |order| order == Order::Descending),
            context: written.context.take().unwrap_or_default(),
            preconditions: written.preconditions.take().unwrap_or_default(),
            mutation: written.try_into()?,
        })
    }
}

impl Mutation {
    /// The changed object; none if nothing changes.
    pub fn run<'a>(&'a self, object: Node<'_>, variables: &Variables<'a>) -> Result<Option<Doc>, Error> {
        self.apply(object, variables, 0)
    }

    fn apply<'a>(&'a self, object: Node<'_>, variables: &Variables<'a>, depth: usize) -> Result<Option<Doc>, Error> {
        let changed = match self {
            Self::FixedMerge(patch) => patch.apply(object, &|path: &str| variables.schema(path))?,
            Self::Merge(patch) => {
                let patch = variables.with_env(|env| patch.render_with_anchors(env))?.to_doc();
                overlay(object, patch.root(), &|path: &str| variables.schema(path))?
            }
            Self::Operations(operations) => {
                let operations = variables.with_env(|env| operations.render(env))?.to_doc();
                stile_merge::json_patch(object, operations.root(), stile_merge::Dialect::Kyverno)?
            }
            Self::Foreach(loops) => return each_loop(loops, object, variables, depth),
        };
        Ok((changed.root() != object).then_some(changed))
    }
}

/// `request.object` shows a list's changes to the lists after it, and not to its own later elements.
fn each_loop<'a>(
    loops: &'a [Loop],
    object: Node<'_>,
    variables: &Variables<'a>,
    depth: usize,
) -> Result<Option<Doc>, Error> {
    let (before, mut changed) = (variables.request.patched.get(), None::<Doc>);
    for (at, each) in loops.iter().enumerate() {
        let (_, mut elements) = elements(&each.list, variables).map_err(|error| each.list.blame(error))?;
        if each.is_descending {
            elements.reverse();
        }
        let mut has_changed = false;
        for (index, element) in elements {
            let current = changed.as_ref().map_or(object, Doc::root);
            let run = || match variables.with_env(|env| each.preconditions.hold(env))? {
                true => each.mutation.apply(current, variables, depth + 1),
                false => Ok(None),
            };
            let run = || variables.with_element(depth, index, element, || variables.with_context(&each.context, run));
            if let Some(next) = variables.reads.apart(run)? {
                (changed, has_changed) = (Some(next), true);
            }
        }
        if let Some(changed) = changed.as_ref().filter(|_| has_changed && at + 1 < loops.len()) {
            // Values borrow from it, and the host resets the whole memory after this request.
            variables.request.patched.set(Some(Node::from_flat(changed.root().flat().to_vec().leak())));
        }
    }
    variables.request.patched.set(before);
    Ok(changed.filter(|changed| changed.root() != object))
}
