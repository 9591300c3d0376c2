//! Parses an expression, and evaluates it against a value and against variables, which must agree.

use std::sync::LazyLock;

use stile_jmespath::{Error, Scope, Value};
use stile_values::Doc;

static INPUT: LazyLock<Doc> =
    LazyLock::new(|| Doc::parse(include_str!("../../lib/jmespath/src/tests/input.json")).unwrap());

struct Variables<'a>(Value<'a>);

impl<'a> Scope<'a> for Variables<'a> {
    fn variable(&self, path: &[String]) -> Result<Option<(Value<'a>, usize)>, Error> {
        Ok(path.first().map_or(Some((self.0.clone(), 0)), |name| Some((self.0.get(name)?, 1))))
    }

    fn now(&self) -> Result<String, Error> {
        Ok("2030-01-31T22:00:00Z".to_owned())
    }

    fn random(&self) -> Result<u64, Error> {
        Ok(1)
    }
}

pub fn evaluate(bytes: &[u8]) -> Option<()> {
    let expr = stile_jmespath::parse(str::from_utf8(bytes).ok()?).ok()?;
    let scope = Variables(INPUT.root().into());
    let result = expr.eval(&scope);
    assert_eq!(result, expr.search(&scope.0, &scope));
    if expr.reads().is_empty() {
        assert_eq!(result, expr.search(&Value::Map([].into()), &scope));
    }
    let value = result.ok()?;
    assert_eq!(Value::from(value.to_doc().root()).to_json(), value.to_json());
    Some(())
}
