//! Runs a set of Gatekeeper's mutators until they change nothing.

mod change;
mod conflict;
mod image;
mod location;
mod matching;
mod mutator;
mod written;

use std::cell::OnceCell;

use stile_policy::prelude::*;
use stile_values::{Doc, Node};

use self::matching::Request;
use self::mutator::Mutator;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// Each has a mutator's `kind` and `name`, and the fields of its `spec`. They run by kind and then by name.
    mutators: Vec<written::Mutator>,
    #[serde(skip)]
    compiled: OnceCell<Vec<Mutator>>,
}

fn check_settings(settings: &Settings) -> Result {
    let compile = |written: &written::Mutator| {
        let label = format!("{:?} {}", written.kind, written.name);
        Mutator::compile(written, label.clone()).map_err(|problem| Error::new(format!("{label}: {problem}")))
    };
    let mut written = Vec::from_iter(&settings.mutators);
    written.sort_by_key(|mutator| (mutator.kind, &mutator.name));
    let mutators = written.into_iter().map(compile).collect::<Result<Vec<_>>>()?;
    conflict::check(&mutators).map_err(Error::new)?;
    _ = settings.compiled.set(mutators);
    Ok(())
}

/// What one pass over the set makes of `object`, with the last mutator that changed it. None if none did.
fn pass<'m>(mutators: &[&'m Mutator], request: &Request<'_>, object: Node<'_>) -> Result<Option<(Doc, &'m Mutator)>> {
    let mut changed: Option<(Doc, &Mutator)> = None;
    for &mutator in mutators {
        let current = changed.as_ref().map_or(object, |(doc, _)| doc.root());
        let failed = |error: Error| Error::new(format!("{}: {error}", mutator.label));
        if let Some(after) = mutator.apply(request, current).map_err(failed)? {
            changed = Some((after, mutator));
        }
    }
    // Mutators that undo each other have settled too.
    Ok(changed.filter(|(after, _)| after.root() != object))
}

fn mutate(settings: &Settings, review: &Review) -> Result {
    let all = settings.compiled.get().ok_or_else(|| Error::new("the policy is not configured"))?;
    let request = Request::of(review)?;
    let mutators: Vec<&Mutator> = all.iter().filter(|mutator| mutator.is_for(&request)).collect();
    if mutators.is_empty() || !matches!(request.operation, Operation::Create | Operation::Update) {
        return Ok(());
    }
    let Some((mut object, mut last)) = pass(&mutators, &request, review.object().raw()?)? else { return Ok(()) };
    // Gatekeeper allows one pass more than there are mutators.
    for _ in all {
        match pass(&mutators, &request, object.root())? {
            Some(next) => (object, last) = next,
            None => return review.set_object(object.root()),
        }
    }
    Err(Error::new(format!("the mutators do not settle: {} still changes the object", last.label)))
}

policy! {
    settings: Settings,
    capabilities: ["lookup:*"],
    check_settings: check_settings,
    mutate: mutate,
}
