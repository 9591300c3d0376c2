//! A GeneratingPolicy's YAML template, as a call of `generator.Apply`.

use stile_api::Invalid;
use stile_values::{Kind, Node};

use crate::cel;
use crate::kyverno::read;
use crate::resource::only_fields;

pub fn as_expression(policy: Node<'_>, path: &str) -> Result<String, Invalid> {
    only_fields(policy, path, &["interpolate", "value"])?;
    let interpolates = match read::<String>(policy, &format!("{path}/interpolate"))?.as_str() {
        "" | "none" => false,
        "cel" => true,
        _ => return Err(Invalid::new(format!("{path}/interpolate"), "write none or cel")),
    };
    let path = format!("{path}/value");
    let manifests = stile_manifest::parse("the template", read::<String>(policy, &path)?.as_bytes())
        .map_err(|error| Invalid::new(&path, error.to_string()))?;
    if manifests.is_empty() {
        return Err(Invalid::new(path, "the template has no object"));
    }
    let objects = manifests.iter().map(|manifest| literal(manifest.doc.root(), interpolates));
    let objects = objects.collect::<Result<Vec<_>, _>>().map_err(|problem| Invalid::new(&path, problem))?;
    Ok(format!("[{}].all(made, generator.Apply(made.?metadata.?namespace.orValue(''), [made]))", objects.join(", ")))
}

fn literal(node: Node<'_>, interpolates: bool) -> Result<String, String> {
    let joined = |parts: Result<Vec<String>, String>| parts.map(|parts| parts.join(", "));
    let entry = |(key, value): (&str, Node<'_>)| {
        if interpolates && key.replace("\\((", "").contains("((") {
            return Err(format!("the key {key} has a placeholder; give the whole map in one"));
        }
        Ok(format!("{}: {}", cel::string(key), literal(value, interpolates)?))
    };
    let text = node.as_str().unwrap_or_default();
    Ok(match node.kind() {
        Kind::Map => format!("{{{}}}", joined(node.entries().map(entry).collect())?),
        Kind::List => format!("[{}]", joined(node.items().map(|item| literal(item, interpolates)).collect())?),
        Kind::String if interpolates => interpolated(text)?,
        Kind::String => cel::string(text),
        Kind::Number => node.number_text().unwrap_or_default().to_owned(),
        Kind::Bool => (node.as_bool() == Some(true)).to_string(),
        Kind::Null => "null".into(),
    })
}

/// A placeholder that is the whole text may be of any type.
fn interpolated(whole: &str) -> Result<String, String> {
    let (mut terms, mut rest) = (Vec::new(), whole);
    while let Some((before, after)) = rest.split_once("((") {
        if let Some(before) = before.strip_suffix('\\') {
            terms.push(cel::string(&format!("{before}((")));
            rest = after;
            continue;
        }
        let end = placeholder_end(after).ok_or_else(|| format!("a placeholder in {whole:?} does not end with ))"))?;
        let expression = after[..end].trim();
        // The line break ends any comment.
        let expression = if expression.contains("//") { format!("{expression}\n") } else { expression.to_owned() };
        if end + 4 == whole.len() {
            return Ok(format!("({expression})"));
        }
        terms.extend((!before.is_empty()).then(|| cel::string(before)));
        terms.push(format!("string({expression})"));
        rest = &after[end + 2..];
    }
    terms.extend((terms.is_empty() || !rest.is_empty()).then(|| cel::string(rest)));
    Ok(terms.join(" + "))
}

fn placeholder_end(text: &str) -> Option<usize> {
    let (end, _) = cel::top_level(text).find(|(_, letter)| *letter == ')')?;
    text[end..].starts_with("))").then_some(end)
}
