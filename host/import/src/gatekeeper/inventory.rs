//! Which kinds a template's Rego needs in `data.inventory`.

use std::collections::BTreeSet;

use serde::Deserialize;
use stile_api::Invalid;
use stile_object::{kinds, schema};

use super::config::{Config, GroupKind};
use super::template::Template;
use crate::resource::text;

const ANNOTATION: &str = "metadata.gatekeeper.sh/requires-sync-data";

/// One of the ways to meet a requirement of the annotation.
#[derive(Deserialize)]
struct Alternative {
    groups: Vec<String>,
    kinds: Vec<String>,
}

/// None if it never reads the inventory.
pub fn kinds(template: &Template<'_>, config: &Config) -> Result<Option<BTreeSet<GroupKind>>, Invalid> {
    let sources: Vec<String> = template.texts().into_iter().map(without_comments).collect();
    let references: Vec<_> = sources.iter().flat_map(|source| references(source)).collect();
    if references.is_empty() {
        return Ok(None);
    }
    let declared = match (&config.synced, required(template)?) {
        (None, None) => None,
        (synced, required) => Some(synced.iter().chain(&required).flatten().cloned().collect::<BTreeSet<_>>()),
    };
    let mut found = BTreeSet::new();
    for steps in references {
        let at = if steps.first() == Some(&Some("namespace")) { 2 } else { 1 };
        let step = |place: usize| steps.first()?.and(*steps.get(place)?);
        let (group, kind) = (step(at).map(|version| kinds::split_api_version(version).0), step(at + 1));
        let fits = |own: &GroupKind| group.is_none_or(|group| group == own.0) && kind.is_none_or(|kind| kind == own.1);
        let mut fitting: Vec<GroupKind> = match group.zip(kind) {
            Some((group, kind)) => vec![(group.into(), kind.into())],
            None => declared.iter().flatten().filter(|own| fits(own)).cloned().collect(),
        };
        if fitting.is_empty() && kind.is_some() {
            fitting.extend(schema::bundled_kinds().map(|(group, kind)| (group.into(), kind.into())).filter(fits));
        }
        if fitting.is_empty() && config.synced.is_none() {
            let problem = format!(
                "its template reads data.inventory, and does not say of which kinds; add Gatekeeper's Config or a \
                 SyncSet to the files, or the annotation {ANNOTATION} to the template"
            );
            return Err(Invalid::new("/kind", problem));
        }
        found.extend(fitting);
    }
    Ok(Some(found))
}

/// Of each requirement's alternatives, those that Kubernetes still has, or else the first.
fn required(template: &Template<'_>) -> Result<Option<BTreeSet<GroupKind>>, Invalid> {
    let written = text(template.document, &format!("/metadata/annotations/{}", ANNOTATION.replace('/', "~1")));
    if written.is_empty() {
        return Ok(None);
    }
    let requirements: Vec<Vec<Alternative>> = serde_json::from_str(written.trim().trim_matches('"'))
        .map_err(|error| Invalid::new("/kind", format!("its template's {ANNOTATION} cannot be read: {error}")))?;
    let mut all = BTreeSet::new();
    for alternatives in requirements {
        let mut options = Vec::new();
        for Alternative { groups, kinds } in &alternatives {
            options.extend(groups.iter().flat_map(|group| kinds.iter().map(|kind| (group.clone(), kind.clone()))));
        }
        let is_bundled = |(group, kind): &GroupKind| schema::bundled_kinds().any(|own| own == (group, kind));
        if options.iter().any(is_bundled) {
            options.retain(is_bundled);
        } else {
            options.truncate(1);
        }
        all.extend(options);
    }
    Ok(Some(all))
}

fn without_comments(source: &str) -> String {
    let (mut quote, mut is_escaped, mut in_comment) = (None, false, false);
    let is_code = |letter: &char| {
        match (quote, *letter) {
            _ if in_comment => in_comment = *letter != '\n',
            _ if is_escaped => is_escaped = false,
            (Some('"'), '\\') => is_escaped = true,
            (Some(open), letter) if open == letter => quote = None,
            (None, '"' | '`') => quote = Some(*letter),
            (None, '#') => in_comment = true,
            _ => {}
        }
        !in_comment
    };
    source.chars().filter(is_code).collect()
}

/// The steps after each `data.inventory`; none for one that is no constant. `builtin:rego` refuses at load a module
/// that reaches the inventory in some way that this misses.
fn references(source: &str) -> Vec<Vec<Option<&str>>> {
    let after = ["data.inventory", "data[\"inventory\"]"].into_iter().flat_map(|start| source.split(start).skip(1));
    after.map(|mut rest| std::iter::from_fn(|| next_step(&mut rest)).collect()).collect()
}

fn next_step<'s>(rest: &mut &'s str) -> Option<Option<&'s str>> {
    if let Some(after) = rest.strip_prefix('.') {
        let name;
        let end = after.find(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        (name, *rest) = after.split_at(end.unwrap_or(after.len()));
        return Some(Some(name));
    }
    let (after, mut depth) = (rest.strip_prefix('[')?, 1);
    let end = after.find(|letter| {
        depth += i32::from(letter == '[') - i32::from(letter == ']');
        depth == 0
    })?;
    *rest = &after[end + 1..];
    let quoted = after[..end].trim().strip_prefix('"').and_then(|text| text.strip_suffix('"'));
    Some(quoted.filter(|text| !text.contains(['"', '\\'])))
}
