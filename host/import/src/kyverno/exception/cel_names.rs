//! The conditions of a CEL policy's exception, where they only name namespaces and objects.

use stile_api::MatchCondition;
use stile_values::Node;

use crate::kyverno::filter::Filter;
use crate::kyverno::{read, wildcard};

pub fn filter(exception: Node<'_>) -> Option<Filter> {
    let mut filter = Filter::default();
    for condition in read::<Vec<MatchCondition>>(exception, "/spec/matchConditions").ok()? {
        condition.expression.split("&&").try_for_each(|term| narrow(&mut filter, term.trim()))?;
    }
    Some(filter)
}

fn narrow(filter: &mut Filter, term: &str) -> Option<()> {
    let of_namespace = ["object.metadata.namespace", "request.namespace"].iter().find_map(|it| term.strip_prefix(it));
    let (list, test) = match of_namespace {
        Some(test) => (&mut filter.resources.namespaces, test.trim_start()),
        None => (&mut filter.resources.names, term.strip_prefix("object.metadata.name")?.trim_start()),
    };
    let names = if let Some(name) = test.strip_prefix("==") {
        vec![literal(name)?]
    } else if let Some(prefix) = test.strip_prefix(".startsWith(") {
        vec![literal(prefix.strip_suffix(')')?)? + "*"]
    } else {
        let items = test.strip_prefix("in")?.trim_start().strip_prefix('[')?.strip_suffix(']')?;
        items.split(',').map(literal).collect::<Option<_>>()?
    };
    list.is_empty().then(|| *list = names)
}

fn literal(text: &str) -> Option<String> {
    let inner = ['\'', '"'].iter().find_map(|quote| text.trim().strip_prefix(*quote)?.strip_suffix(*quote))?;
    (!inner.is_empty() && !inner.contains(['\'', '"', '\\']) && !wildcard::is_in(inner)).then(|| inner.to_owned())
}
