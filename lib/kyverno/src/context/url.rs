//! The path of an `apiCall`, as a lookup.

use serde_json::{Value, json};
use stile_values::{Node, pointer};

use crate::reads::Read;

#[derive(Default)]
pub struct Target {
    pub group: String,
    pub version: String,
    pub plural: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// A Kubernetes label selector.
    pub labels: Option<Value>,
    /// Each field's pointer, whether it must equal the text or differ from it, and the text.
    fields: Vec<(String, bool, String)>,
    pub limit: Option<usize>,
}

impl Target {
    pub fn parse(url: &str) -> Result<Self, String> {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let steps: Vec<&str> = path.trim_matches('/').split('/').collect();
        let unknown = || "the path names no Kubernetes objects".to_owned();
        let (group, version, rest) = match &steps[..] {
            ["api", version, rest @ ..] => ("", version, rest),
            ["apis", group, version, rest @ ..] => (*group, version, rest),
            _ => return Err(unknown()),
        };
        let (namespace, plural, name) = match rest {
            ["namespaces", "", plural] => (None, plural, None),
            ["namespaces", namespace, plural] => (Some(namespace), plural, None),
            ["namespaces", namespace, plural, name] => (Some(namespace), plural, Some(name)),
            [plural] => (None, plural, None),
            [plural, name] => (None, plural, Some(name)),
            _ => return Err(unknown()),
        };
        let mut target = Self {
            group: group.into(),
            version: (*version).into(),
            plural: plural.to_ascii_lowercase(),
            namespace: namespace.map(|name| decoded(name)),
            name: name.map(|name| decoded(name)),
            ..Self::default()
        };
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            let (key, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            let value = decoded(&value.replace('+', " "));
            match key {
                "labelSelector" => target.labels = Some(label_selector(&value)?),
                "fieldSelector" => target.fields = field_selector(&value)?,
                "limit" => target.limit = value.parse().ok().filter(|limit| *limit > 0),
                "resourceVersion" | "timeoutSeconds" => {}
                _ => return Err(format!("the parameter {key} is not supported")),
            }
        }
        Ok(target)
    }

    /// As in `capabilities.lookup`.
    pub fn resource(&self) -> String {
        format!("{}/{}", if self.group.is_empty() { "core" } else { &self.group }, self.plural)
    }

    pub fn read(&self) -> Read {
        if self.group.is_empty() && self.plural == "secrets" { Read::Secret } else { Read::Other }
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }

    /// A field that must have this text, which the host can find by an index.
    pub fn indexed_field(&self) -> Option<(&str, &str)> {
        let is_text = |text: &str| !matches!(text, "" | "true" | "false") && text.parse::<f64>().is_err();
        let field = self.fields.iter().find(|(_, is_equal, text)| *is_equal && is_text(text));
        field.map(|(path, _, text)| (path.as_str(), text.as_str()))
    }

    pub fn has_fields(&self, object: Node<'_>) -> bool {
        self.fields.iter().all(|(path, is_equal, wanted)| {
            let is_it = match object.at(path).filter(|found| !found.is_null()) {
                Some(found) => found.as_str().map_or_else(|| found.to_json() == *wanted, |text| text == wanted),
                None => matches!(wanted.as_str(), "" | "false" | "0"),
            };
            is_it == *is_equal
        })
    }
}

fn decoded(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.split_at_checked(2).and_then(|(code, rest)| Some((u8::from_str_radix(code, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([byte].iter().chain(rest.as_bytes())),
            None => bytes.extend(b"%".iter().chain(piece.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// `a=b`, `a==b` or `a!=b`.
fn equation(term: &str) -> Option<(&str, bool, &str)> {
    let (key, value) = term.split_once('=')?;
    let value = value.strip_prefix('=').unwrap_or(value).trim();
    Some((key.trim_end_matches('!').trim(), !key.ends_with('!'), value))
}

fn field_selector(text: &str) -> Result<Vec<(String, bool, String)>, String> {
    let term = |term: &str| {
        let (field, is_equal, value) = equation(term).ok_or("a term of the fieldSelector has no = or !=")?;
        Ok((field.split('.').fold(String::new(), |path, step| pointer::join(&path, step)), is_equal, value.to_owned()))
    };
    terms(text).map(term).collect()
}

fn label_selector(text: &str) -> Result<Value, String> {
    let requirement = |term: &str| {
        let set = term.strip_suffix(')').and_then(|rest| rest.split_once('('));
        let (key, operator, values) = match (set, equation(term)) {
            (Some((head, values)), _) => match head.split_whitespace().collect::<Vec<_>>()[..] {
                [key, "in"] => (key, "In", values.split(',').map(str::trim).collect()),
                [key, "notin"] => (key, "NotIn", values.split(',').map(str::trim).collect()),
                _ => return Err("a set in the labelSelector needs in or notin"),
            },
            (None, Some((key, is_equal, value))) => (key, if is_equal { "In" } else { "NotIn" }, vec![value]),
            _ if term.contains(['<', '>', ' ']) => return Err("a term of the labelSelector is not supported"),
            _ => term.strip_prefix('!').map_or((term, "Exists", vec![]), |key| (key, "DoesNotExist", vec![])),
        };
        Ok(json!({"key": key, "operator": operator, "values": values}))
    };
    Ok(json!({"matchExpressions": terms(text).map(requirement).collect::<Result<Vec<_>, _>>()?}))
}

/// The parts between those commas that are outside parentheses.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    let mut is_in_set = false;
    let is_separator = move |letter: char| {
        is_in_set = letter == '(' || (is_in_set && letter != ')');
        letter == ',' && !is_in_set
    };
    text.split(is_separator).map(str::trim).filter(|term| !term.is_empty())
}
