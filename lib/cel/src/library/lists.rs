//! Lists, and lists as sets.

use std::cmp::Ordering;

use super::Signatures;
use crate::operators::{Operator, apply, compare};
use crate::value::Value::{self, Bool, Int};
use crate::value::{Fault, List, Outcome, fault};

pub const SIGNATURES: Signatures = &[
    (".isSorted .sum .min .max .distinct .reverse .sort .first .last", 0..=0),
    (".flatten", 0..=1),
    (".indexOf .lastIndexOf .includes lists.range", 1..=1),
    (".slice sets.contains sets.equivalent sets.intersects", 2..=2),
];

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    let (list, rest) = match (name, arguments) {
        (_, [Value::List(list), rest @ ..]) => (list, rest),
        ("lists.range", [Int(count)]) => return Ok(Value::list((0..*count).map(Int))),
        ("includes", [value, wanted]) => return Ok(Bool(value == wanted)),
        _ => return Err(Fault::NoOverload),
    };
    let covers = |a: &List<'a>, b: &List<'a>| b.items().all(|item| a.contains(&item));
    let places = |wanted: &Value<'a>| {
        (0..).zip(list.items()).filter(|(_, item)| item == wanted).map(|(place, _)| place).collect::<Vec<i64>>()
    };
    Ok(match (name, rest) {
        ("sets.contains", [Value::List(other)]) => Bool(covers(list, other)),
        ("sets.equivalent", [Value::List(other)]) => Bool(covers(list, other) && covers(other, list)),
        ("sets.intersects", [Value::List(other)]) => Bool(other.items().any(|item| list.contains(&item))),
        ("includes", [wanted]) => Bool(list.contains(wanted)),
        ("indexOf", [wanted]) => Int(*places(wanted).first().unwrap_or(&-1)),
        ("lastIndexOf", [wanted]) => Int(*places(wanted).last().unwrap_or(&-1)),
        ("first", []) => Value::optional(list.items().next()),
        ("last", []) => Value::optional(list.items().last()),
        ("reverse", []) => Value::list(list.items().collect::<Vec<_>>().into_iter().rev()),
        ("sort", []) => sorted_by(list.items().map(|item| (item.clone(), item)).collect())?,
        ("distinct", []) => Value::list(list.items().fold(Vec::new(), |mut kept, item| {
            if !kept.contains(&item) {
                kept.push(item);
            }
            kept
        })),
        ("isSorted", []) => {
            let mut pairs = list.items().zip(list.items().skip(1));
            Bool(pairs.try_fold(true, |sorted, (a, b)| compare(&a, &b).map(|order| sorted && order.is_le()))?)
        }
        ("sum", []) => reduce(list, |sum, item| apply(Operator::Plus, &sum, &item)).unwrap_or(Ok(Int(0)))?,
        ("min" | "max", []) => {
            let better = if name == "min" { Ordering::Less } else { Ordering::Greater };
            reduce(list, |best, item| Ok(if compare(&item, &best)? == better { item } else { best }))
                .ok_or_else(|| fault(format!("{name} called on empty list")))??
        }
        ("flatten", []) => Value::list(flatten(list, 1)),
        ("flatten", [Int(depth @ 0..)]) => Value::list(flatten(list, *depth)),
        ("flatten", [Int(_)]) => return Err(fault("level must be non-negative")),
        ("slice", [Int(start), Int(end)]) => slice(list, *start, *end)?,
        _ => return Err(Fault::NoOverload),
    })
}

fn reduce<'a>(list: &List<'a>, step: impl FnMut(Value<'a>, Value<'a>) -> Outcome<'a>) -> Option<Outcome<'a>> {
    let mut items = list.items();
    items.next().map(|first| items.try_fold(first, step))
}

fn flatten<'a>(list: &List<'a>, depth: i64) -> Vec<Value<'a>> {
    let opened = |item| match item {
        Value::List(inner) if depth > 0 => flatten(&inner, depth - 1),
        item => vec![item],
    };
    list.items().flat_map(opened).collect()
}

fn slice<'a>(list: &List<'a>, start: i64, end: i64) -> Outcome<'a> {
    let problem = match list.size() as i64 {
        _ if start < 0 || end < 0 => "negative indexes not supported".to_owned(),
        _ if start > end => "start index must be less than or equal to end index".to_owned(),
        size if end > size => format!("list is length {size}"),
        _ => return Ok(Value::list(list.items().take(end as usize).skip(start as usize))),
    };
    Err(fault(format!("cannot slice({start}, {end}), {problem}")))
}

/// The first of each pair, in the order of the second.
pub fn sorted_by<'a>(mut pairs: Vec<(Value<'a>, Value<'a>)>) -> Outcome<'a> {
    // Once each is comparable with itself and of one type, the order is total.
    for (_, key) in &pairs {
        if key.type_name() != pairs[0].1.type_name() {
            return Err(fault("list elements must have the same type"));
        }
        compare(key, key)?;
    }
    pairs.sort_by(|(_, a), (_, b)| compare(a, b).unwrap_or(Ordering::Equal));
    Ok(Value::list(pairs.into_iter().map(|(item, _)| item)))
}
