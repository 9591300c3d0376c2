//! Kyverno's JMESPath, for projections and for the functions that its two languages share.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU32, Ordering};

use stile_cel::{Fault, Value, fault};
use stile_jmespath::{Error, Scope};
use stile_policy::Review;
use stile_values::Doc;

/// How many seeds this evaluation has drawn.
static DRAWN: AtomicU32 = AtomicU32::new(0);

struct OfReview<'r>(&'r Review<'r>);

impl OfReview<'_> {
    fn text(&self, field: &'static str) -> Result<String, Error> {
        let text = self.0.request().get(field).str().ok().flatten();
        text.map(Into::into).ok_or_else(|| format!("the request has no {field}").into())
    }
}

impl<'a> Scope<'a> for OfReview<'_> {
    fn variable(&self, _: &[String]) -> Result<Option<(stile_jmespath::Value<'a>, usize)>, Error> {
        Ok(None)
    }

    fn now(&self) -> Result<String, Error> {
        self.text("now")
    }

    fn random(&self) -> Result<u64, Error> {
        let mut hasher = DefaultHasher::new();
        (self.text("random")?, DRAWN.fetch_add(1, Ordering::Relaxed)).hash(&mut hasher);
        Ok(hasher.finish())
    }
}

pub fn search(review: &Review<'_>, source: &str, root: &Value<'_>) -> Result<Doc, Fault> {
    let (expr, root) = (stile_jmespath::parse(source).map_err(fault)?, root.to_doc()?);
    let found = expr.search(&root.root().into(), &OfReview(review)).map(|found| found.to_doc());
    found.map_err(|error| fault(error.to_string()))
}
