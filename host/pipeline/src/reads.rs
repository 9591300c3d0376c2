//! What an evaluation read of its request, and so what its violations rest on.

use std::collections::BTreeSet;

use serde::Deserialize;
use stile_values::pointer;

/// A policy that reads more parts than this is taken to have read the whole request.
const MAX_FETCHED: usize = 256;
const MAX_POINTER_BYTES: usize = 4096;

/// JSON Pointers into a request, in which `*` stands for every item or entry.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Basis {
    /// These values count, with all that is in them.
    pub values: BTreeSet<String>,
    /// Only whether anything is here counts.
    pub presence: BTreeSet<String>,
}

impl Basis {
    /// From the argument of `rests-on`.
    pub fn parse(json: &str) -> Result<Self, String> {
        let basis: Self = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let is_valid = |place: &String| place.len() <= MAX_POINTER_BYTES && pointer::segments(place).is_some();
        if basis.values.iter().chain(&basis.presence).all(is_valid) {
            Ok(basis)
        } else {
            Err("it has a path that is no JSON Pointer, such as /object/spec/replicas".into())
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Reads {
    /// The pointers that the module asked the host for. None are known of one that is handed the whole request.
    pub(crate) fetched: BTreeSet<String>,
    /// What the module said, each with the number of the first violation that it holds for.
    pub(crate) declared: Vec<(usize, Basis)>,
    /// What decided that the policy runs at all.
    pub(crate) conditions: Option<Box<Reads>>,
}

impl Reads {
    pub fn fetch(&mut self, pointer: String) {
        let is_too_much = self.fetched.len() >= MAX_FETCHED || pointer.len() > MAX_POINTER_BYTES;
        self.fetched.insert(if is_too_much { String::new() } else { pointer });
    }

    /// The violations from number `first` on rest on `basis`.
    pub fn declare(&mut self, first: usize, basis: Basis) {
        self.declared.pop_if(|(earlier, _)| *earlier == first);
        self.declared.push((first, basis));
    }
}
