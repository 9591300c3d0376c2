//! Comparing an object, or an element of it, with patterns.

use stile_values::pointer;

use crate::compare::{MAX_MISFITS, Misfit, Outcome};
use crate::pattern::Pattern;

/// A way in which none of the patterns fits. Its pointers start at the value that was compared.
pub struct Fault {
    pub path: String,
    pub reason: String,
    /// None if there may be more than was looked for.
    pub rests_on: Option<Vec<String>>,
}

/// None if no pattern applies.
pub fn faults(patterns: &[Pattern], compare: impl Fn(&Pattern) -> Outcome) -> Option<Vec<Fault>> {
    let mut alternatives = Vec::new();
    for pattern in patterns {
        match compare(pattern) {
            Outcome::Fits => return Some(Vec::new()),
            Outcome::Misfits(misfits) => alternatives.push(misfits),
            Outcome::Unmet | Outcome::Skipped => {}
        }
    }
    let is_complete = alternatives.iter().all(|misfits| misfits.len() < MAX_MISFITS);
    let fault = |first: &Misfit, reason: String, all: &mut dyn Iterator<Item = &Misfit>| {
        let places = all.flat_map(|misfit| misfit.conditions.iter().chain([&misfit.path]));
        Fault { path: first.path.clone(), reason, rests_on: is_complete.then(|| places.cloned().collect()) }
    };
    match &alternatives[..] {
        [] => None,
        // The host names the path itself.
        [misfits] => Some(misfits.iter().map(|one| fault(one, one.demand.clone(), &mut [one].into_iter())).collect()),
        [first, ..] => {
            let reason = |all: &Vec<Misfit>| format!("{} {}", pointer::field_path(&all[0].path), all[0].demand);
            let reasons: Vec<_> = alternatives.iter().map(reason).collect();
            Some(vec![fault(&first[0], reasons.join(", or "), &mut alternatives.iter().flatten())])
        }
    }
}
