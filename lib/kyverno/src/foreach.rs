//! What validating and mutating `foreach` lists have in common.

use stile_jmespath::{Error, Value};
use stile_values::Kind;

use crate::template::Query;
use crate::variables::Variables;

/// The list, and its items with their indices. Anything but a list counts as one item, and nulls are left out.
pub fn elements<'a>(list: &'a Query, variables: &Variables<'a>) -> Result<(Value<'a>, Vec<(usize, Value<'a>)>), Error> {
    let list = variables.with_env(|env| list.eval(env))?;
    let items: Vec<_> = if list.kind() == Kind::List { list.items().collect() } else { vec![list.clone()] };
    Ok((list, items.into_iter().enumerate().filter(|(_, item)| !item.is_null()).collect()))
}
