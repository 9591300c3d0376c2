//! The macros that loop.

use super::Evaluator;
use crate::library::sorted_by;
use crate::syntax::{Fold, Loop};
use crate::value::{Fault, Outcome, Value, as_text, fault};

impl<'a> Evaluator<'a> {
    #[inline(never)]
    pub(super) fn fold(&mut self, each: &'a Loop) -> Outcome<'a> {
        let range = self.eval(&each.range)?;
        let is_decision = matches!(each.fold, Fold::All | Fold::Exists);
        if !is_decision {
            self.trace.whole(&range);
        }
        let pairs: &mut dyn Iterator<Item = (Value<'a>, Value<'a>)> = match (&range, each.fold) {
            (Value::Optional(None), Fold::OptionalMap | Fold::OptionalFlatMap) => return Ok(range),
            (Value::Optional(Some(value)), Fold::OptionalMap | Fold::OptionalFlatMap) => {
                let result = self.with([(**value).clone()], |this| this.eval(&each.body))?;
                return Ok(if each.fold == Fold::OptionalMap { Value::optional(Some(result)) } else { result });
            }
            (_, Fold::OptionalMap | Fold::OptionalFlatMap) => return Err(Fault::NoOverload),
            (Value::List(list), _) => &mut (0..).map(Value::Int).zip(list.items()),
            (Value::Map(map), _) => &mut map.entries(),
            _ => return Err(fault(format!("got '{}', expected iterable type", range.type_name()))),
        };
        let is_list = matches!(range, Value::List(_));
        let (takes_key, takes_value) = (each.takes_both || !is_list, each.takes_both || is_list);
        let bound = |key: &Value<'a>, value: Value<'a>| {
            takes_key.then(|| key.clone()).into_iter().chain(takes_value.then_some(value))
        };
        if is_decision {
            let (decisive, mark) = (each.fold == Fold::Exists, self.trace.mark());
            let outcome = self.decide(decisive, pairs, |this, (key, value)| {
                this.trace.step(&range, &key, Some(&value).filter(|_| takes_value));
                this.with(bound(&key, value), |this| this.truth(&each.body))
            });
            if !matches!(outcome, Ok(Value::Bool(truth)) if truth == decisive) {
                self.trace.widen(mark, &range);
            }
            return outcome;
        }
        let mut results = Vec::new();
        for (key, value) in pairs {
            let result = self.with(bound(&key, value.clone()), |this| match &each.filter {
                Some(filter) if !this.truth(filter)? => Ok(None),
                _ => this.eval(&each.body).map(Some),
            })?;
            result.iter().for_each(|result| self.trace.whole(result));
            results.extend(result.map(|result| (if each.fold == Fold::SortBy { value } else { key }, result)));
        }
        gather(each.fold, results)
    }
}

/// Each result is beside its key or, for sorting, its item.
fn gather<'a>(fold: Fold, results: Vec<(Value<'a>, Value<'a>)>) -> Outcome<'a> {
    Ok(match fold {
        Fold::ExistsOne => Value::Bool(results.len() == 1),
        Fold::Map => Value::map(results),
        Fold::SortBy => sorted_by(results)?,
        Fold::MapEntries => {
            let mut merged: Vec<(Value<'a>, Value<'a>)> = Vec::new();
            for (_, result) in results {
                let Value::Map(map) = result else { return Err(Fault::NoOverload) };
                for (key, value) in map.entries() {
                    if merged.iter().any(|(known, _)| *known == key) {
                        return Err(fault(format!("insert failed: key {} already exists", as_text(&key)?)));
                    }
                    merged.push((key, value));
                }
            }
            Value::map(merged)
        }
        _ => Value::list(results.into_iter().map(|(_, result)| result)),
    })
}
