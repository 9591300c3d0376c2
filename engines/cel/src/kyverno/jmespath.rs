//! Kyverno's JMESPath, for projections and for the functions that its two languages share.

use stile_cel::{Fault, Value, fault};
use stile_policy::Review;
use stile_values::Doc;

pub fn search(_: &Review<'_>, source: &str, _: &Value<'_>) -> Result<Doc, Fault> {
    Err(fault(format!("{source} is not supported")))
}
