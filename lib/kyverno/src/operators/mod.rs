//! The operators of a condition, each a function of its key and its value.

mod membership;
mod order;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

use stile_jmespath::Value;

use self::membership::Membership;

#[derive(Clone, Copy)]
pub struct Operator(Test);

#[derive(Clone, Copy)]
enum Test {
    Equals(bool),
    Member(Membership),
    /// `In` and `NotIn`, which Kyverno deprecates.
    In(bool),
    Order(fn(Ordering) -> bool),
    DurationOrder(fn(Ordering) -> bool),
}

const NAMES: [(&str, Test); 18] = [
    ("Equals", Test::Equals(true)),
    ("NotEquals", Test::Equals(false)),
    ("AnyIn", Test::Member(Membership { all: false, inside: true })),
    ("AllIn", Test::Member(Membership { all: true, inside: true })),
    ("AnyNotIn", Test::Member(Membership { all: false, inside: false })),
    ("AllNotIn", Test::Member(Membership { all: true, inside: false })),
    ("GreaterThan", Test::Order(Ordering::is_gt)),
    ("GreaterThanOrEquals", Test::Order(Ordering::is_ge)),
    ("LessThan", Test::Order(Ordering::is_lt)),
    ("LessThanOrEquals", Test::Order(Ordering::is_le)),
    ("DurationGreaterThan", Test::DurationOrder(Ordering::is_gt)),
    ("DurationGreaterThanOrEquals", Test::DurationOrder(Ordering::is_ge)),
    ("DurationLessThan", Test::DurationOrder(Ordering::is_lt)),
    ("DurationLessThanOrEquals", Test::DurationOrder(Ordering::is_le)),
    ("In", Test::In(true)),
    ("NotIn", Test::In(false)),
    ("Equal", Test::Equals(true)),
    ("NotEqual", Test::Equals(false)),
];

impl Operator {
    /// In any case of letters.
    pub fn parse(name: &str) -> Result<Self, String> {
        let found = NAMES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, test)| Self(*test)).ok_or_else(|| {
            format!("there is no operator {name:?}; the operators are {}", NAMES.map(|(name, _)| name).join(", "))
        })
    }

    /// With a null key, or operands that it cannot compare, even a negative operator such as `AnyNotIn` is false.
    pub fn holds(&self, key: &Value<'_>, value: &Value<'_>) -> bool {
        !key.is_null()
            && match self.0 {
                Test::Equals(wanted) => order::equals(key, value) == wanted,
                Test::Member(membership) => membership.holds(key, value).unwrap_or(false),
                Test::In(wanted) => membership::is_in(key, value, wanted).unwrap_or(false),
                Test::Order(test) => order::compare(key, value).is_some_and(test),
                Test::DurationOrder(test) => order::compare_durations(key, value).is_some_and(test),
            }
    }
}
