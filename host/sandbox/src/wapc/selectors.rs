//! Label and field selectors in the text form of Kubernetes' API. None stands for a malformed one.

use stile_api::{LabelSelector, Operator, Requirement};
use stile_values::Node;

pub(super) fn labels(text: &str) -> Option<LabelSelector> {
    let mut selector = LabelSelector::default();
    for term in terms(text) {
        let requirement = requirement(term)?;
        let is_plain = |word: &String| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
        if requirement.key.is_empty() || !requirement.values.iter().chain([&requirement.key]).all(is_plain) {
            return None;
        }
        // An index can serve these.
        if let (Operator::In, [value]) = (requirement.operator, &requirement.values[..]) {
            selector.match_labels.insert(requirement.key.clone(), value.clone());
        }
        selector.match_expressions.push(requirement);
    }
    Some(selector)
}

fn terms(text: &str) -> impl Iterator<Item = &str> {
    let mut in_set = false;
    let separates = move |letter: char| {
        in_set = letter == '(' || (in_set && letter != ')');
        letter == ',' && !in_set
    };
    text.split(separates).map(str::trim).filter(|term| !term.is_empty())
}

fn requirement(term: &str) -> Option<Requirement> {
    let (key, operator, values) = if let Some((head, set)) = term.split_once('(') {
        let values = set.strip_suffix(')')?.split(',').collect();
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            [key, "in"] => (key, Operator::In, values),
            [key, "notin"] => (key, Operator::NotIn, values),
            _ => return None,
        }
    } else if let Some((key, equals, value)) = comparison(term) {
        (key, if equals { Operator::In } else { Operator::NotIn }, vec![value])
    } else if let Some(key) = term.strip_prefix('!') {
        (key, Operator::DoesNotExist, Vec::new())
    } else {
        (term, Operator::Exists, Vec::new())
    };
    let values = values.into_iter().map(|value: &str| value.trim().to_owned()).collect();
    Some(Requirement { key: key.trim().into(), operator, values })
}

/// The key, whether it is to equal the value, and the value.
fn comparison(term: &str) -> Option<(&str, bool, &str)> {
    let (key, value) = term.split_once('=')?;
    Some(match key.strip_suffix('!') {
        Some(key) => (key, false, value),
        None => (key, true, value.strip_prefix('=').unwrap_or(value)),
    })
}

/// A field is read as a path into the object.
pub(super) struct Fields<'a>(Vec<(&'a str, bool, &'a str)>);

impl<'a> Fields<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let terms = terms(text).map(|term| comparison(term).filter(|_| !term.contains('\\')));
        terms.collect::<Option<_>>().map(Self)
    }

    pub fn matches(&self, object: Node<'_>) -> bool {
        self.0.iter().all(|&(path, equals, value)| {
            let found = path.split('.').try_fold(object, Node::get).filter(|found| !found.is_null());
            let is_equal = match found {
                Some(found) => found.as_str().map_or_else(|| found.to_json() == value, |text| text == value),
                // Kubernetes leaves out a field that has its zero value.
                None => matches!(value, "" | "false" | "0"),
            };
            is_equal == equals
        })
    }
}
