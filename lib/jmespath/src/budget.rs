//! Limits what one evaluation builds.
//!
//! Parts are shared, so `[@, @]` in a long pipe would build in no time what nothing could write or compare.

use stile_values::MAX_DEPTH;

use crate::scope::{Fault, Outcome};
use crate::value::Value;

/// A value counts each time that it is put into another.
const MAX_BUILT_BYTES: usize = 128 << 20;
const VALUE_BYTES: usize = 16;

pub struct Budget {
    bytes_left: usize,
}

impl Default for Budget {
    fn default() -> Self {
        Self { bytes_left: MAX_BUILT_BYTES }
    }
}

impl Budget {
    pub fn admit<'a>(&mut self, value: Value<'a>) -> Outcome<'a> {
        self.charge(&value, MAX_DEPTH).map(|()| value)
    }

    fn charge<'a>(&mut self, value: &Value<'a>, levels: usize) -> Result<(), Fault<'a>> {
        let bytes = match value {
            Value::List(_) | Value::Map(_) if levels == 0 => {
                return Err(Fault::fatal(format!("the expression builds a value more than {MAX_DEPTH} levels deep")));
            }
            Value::List(items) => items.iter().try_for_each(|item| self.charge(item, levels - 1)).map(|()| 0)?,
            Value::Map(entries) => {
                entries.iter().try_for_each(|(_, value)| self.charge(value, levels - 1))?;
                entries.iter().fold(0, |bytes: usize, (key, _)| bytes.saturating_add(key.len()))
            }
            Value::String(text) => text.len(),
            Value::Node(node) => node.flat().len(),
            _ => 0,
        };
        self.bytes_left = self.bytes_left.checked_sub(bytes.saturating_add(VALUE_BYTES)).ok_or_else(too_large)?;
        Ok(())
    }
}

/// Refuses, before it is built, a string with `count` parts of `bytes` each.
pub fn make_room<'a>(count: usize, bytes: usize) -> Result<(), Fault<'a>> {
    if count.saturating_mul(bytes) > MAX_BUILT_BYTES { Err(too_large()) } else { Ok(()) }
}

fn too_large<'a>() -> Fault<'a> {
    Fault::fatal(format!("the expression builds more than {} MiB", MAX_BUILT_BYTES >> 20))
}
