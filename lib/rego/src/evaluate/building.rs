//! A set, or an object of any depth, to which solutions are added one by one.

use std::collections::{BTreeMap, BTreeSet};

use crate::value::Value;

#[derive(Default)]
pub enum Building<'a> {
    #[default]
    Nothing,
    Whole(Value<'a>),
    Set(BTreeSet<Value<'a>>),
    Object(BTreeMap<Value<'a>, Building<'a>>),
}

impl<'a> Building<'a> {
    /// False if something else is there already.
    pub fn insert(&mut self, keys: &[Value<'a>], value: Value<'a>, is_member: bool) -> bool {
        if matches!(self, Self::Nothing) {
            *self = match keys {
                [] if is_member => Self::Set(BTreeSet::new()),
                [] => Self::Whole(value.clone()),
                _ => Self::Object(BTreeMap::new()),
            };
        }
        match (self, keys) {
            (Self::Object(parts), [key, rest @ ..]) => {
                parts.entry(key.clone()).or_default().insert(rest, value, is_member)
            }
            // Rules such as `a[x].c` and `a.b.d` both add to `a.b`.
            (Self::Object(parts), []) if !is_member => value.as_object().is_some_and(|entries| {
                entries.iter().all(|(key, part)| parts.entry(key.clone()).or_default().insert(&[], part.clone(), false))
            }),
            (Self::Set(members), []) if is_member => {
                members.insert(value);
                true
            }
            (Self::Set(members), []) => value.as_set().map(|more| members.extend(more.iter().cloned())).is_some(),
            (Self::Whole(known), []) => !is_member && *known == value,
            _ => false,
        }
    }

    pub fn finish(self) -> Option<Value<'a>> {
        match self {
            Self::Nothing => None,
            Self::Whole(value) => Some(value),
            Self::Set(members) => Some(Value::Set(members.into_iter().collect())),
            Self::Object(parts) => {
                Some(Value::Object(parts.into_iter().filter_map(|(key, part)| Some((key, part.finish()?))).collect()))
            }
        }
    }
}
