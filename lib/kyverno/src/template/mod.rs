//! Values with `{{ variables }}` in them, parsed once.

mod braces;
mod reference;
mod splice;
mod text;

use serde::Deserialize;
use serde_json::Value as Json;
use stile_jmespath::{Error, Value};
use stile_values::{Doc, Node, pointer};

pub use self::reference::unescape_references;
pub use self::text::{Env, Part, Query, Text, as_text};

#[derive(Deserialize)]
#[serde(try_from = "Json")]
pub enum Template {
    Constant(Doc),
    Text(Text),
    /// An unquoted scalar of YAML text, whose type goes by what it comes to.
    Plain(Text),
    List(Vec<Template>),
    Map(Vec<(Text, Template)>),
}

impl Default for Template {
    fn default() -> Self {
        Self::Constant(Node::NULL.to_doc())
    }
}

impl TryFrom<Json> for Template {
    type Error = String;

    fn try_from(value: Json) -> Result<Self, String> {
        Self::parse(&value, &value, &mut Vec::new())
    }
}

impl Template {
    fn parse<'j>(value: &'j Json, root: &Json, path: &mut Vec<(bool, String)>) -> Result<Self, String> {
        let text = |text: &str, path: &[(bool, String)]| {
            let steps: Vec<&str> = path.iter().map(|(_, step)| step.as_str()).collect();
            let parsed = reference::resolve(text, root, &steps).and_then(|text| Text::parse(&text, &own_field(path)));
            parsed.map_err(|problem| match steps.iter().fold(String::new(), |path, step| pointer::join(&path, step)) {
                place if place.is_empty() => problem,
                place => format!("{}: {problem}", pointer::field_path(&place)),
            })
        };
        let below = |step: (bool, String), value: &'j Json, path: &mut Vec<(bool, String)>| {
            path.push(step);
            let parsed = Self::parse(value, root, path);
            path.pop();
            parsed
        };
        let parsed = match value {
            Json::String(written) => Self::Text(text(written, path)?),
            Json::Array(items) => {
                let items = items.iter().enumerate().map(|(at, item)| below((true, at.to_string()), item, path));
                Self::List(items.collect::<Result<_, _>>()?)
            }
            Json::Object(map) => {
                let entries = map.iter().map(|(key, value)| {
                    Ok((text(key, path)?, below((false, reference::without_anchor(key).into()), value, path)?))
                });
                Self::Map(entries.collect::<Result<_, String>>()?)
            }
            other => Self::Constant(other.into()),
        };
        Ok(parsed.folded())
    }

    /// As a constant, if its parts are.
    pub fn folded(self) -> Self {
        let folded = match &self {
            Self::Text(text) => text.constant().map(|text| Doc::build(|out| out.string(text))),
            Self::List(items) => (items.iter().map(Self::constant).collect::<Option<Vec<_>>>())
                .map(|items| Doc::build(|out| out.list(|out| items.into_iter().for_each(|item| out.node(item))))),
            Self::Map(entries) => {
                let known = entries.iter().map(|(key, value)| key.constant().zip(value.constant()));
                known.collect::<Option<Vec<_>>>().map(|entries| {
                    Doc::build(|out| {
                        out.map(|out| entries.into_iter().for_each(|(key, value)| out.key(key).node(value)))
                    })
                })
            }
            Self::Constant(_) | Self::Plain(_) => None,
        };
        folded.map_or(self, Self::Constant)
    }

    pub fn constant(&self) -> Option<Node<'_>> {
        match self {
            Self::Constant(doc) => Some(doc.root()),
            _ => None,
        }
    }

    pub fn render<'a>(&'a self, env: Env<'_, 'a>) -> Result<Value<'a>, Error> {
        self.fill(env, false)
    }

    /// For a pattern or an overlay, in which a key from outside the policy must not turn into an anchor.
    pub fn render_with_anchors<'a>(&'a self, env: Env<'_, 'a>) -> Result<Value<'a>, Error> {
        self.fill(env, true)
    }

    fn fill<'a>(&'a self, env: Env<'_, 'a>, has_anchors: bool) -> Result<Value<'a>, Error> {
        match self {
            Self::Constant(doc) => Ok(doc.root().into()),
            Self::Text(text) => text.render(env),
            Self::Plain(text) => Ok(as_yaml(text.render(env)?)),
            Self::List(items) => {
                Ok(Value::list(items.iter().map(|item| item.fill(env, has_anchors)).collect::<Result<Vec<_>, _>>()?))
            }
            Self::Map(entries) => {
                let mut rendered = Vec::with_capacity(entries.len());
                for (key, value) in entries {
                    let reads = env.reads.count();
                    let name = match key.render(env)? {
                        Value::String(name) => name,
                        other => {
                            let kind = other.kind().noun();
                            return Err(format!("the key {key} comes to {kind}, and not to a string").into());
                        }
                    };
                    if has_anchors && env.reads.count() > reads && is_special(&name) && !is_special(&key.to_string()) {
                        return Err(Error::Unable(format!("the key {key} comes to an anchor or a directive")));
                    }
                    rendered.push((name, value.fill(env, has_anchors)?));
                }
                Ok(Value::map(rendered))
            }
        }
    }
}

fn is_special(key: &str) -> bool {
    key == "$patch" || reference::without_anchor(key.trim()) != key.trim()
}

/// What `{{ @ }}` stands for: the object's own value at this place. Each step says whether it is an index.
fn own_field(path: &[(bool, String)]) -> String {
    let step = |(is_index, step): &(bool, String)| match is_index {
        true => format!("[{step}]"),
        false => format!(".{}", Json::from(step.as_str())),
    };
    path.iter().map(step).fold("request.object".to_owned(), |path, step| path + &step)
}

/// Text that YAML would not read as a string, such as `5`, `true` or `["a"]`, as what it would read.
fn as_yaml(value: Value<'_>) -> Value<'_> {
    match value.as_str().map(|text| if text.is_empty() { "null" } else { text }).map(Doc::parse) {
        Some(Ok(doc)) => Value::owned(doc.root()),
        _ => value,
    }
}
