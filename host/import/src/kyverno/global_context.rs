//! Giving a CEL policy the GlobalContextEntries that it reads.

use serde_json::Value;
use stile_api::Invalid;
use stile_values::Node;

use super::{CEL, context, given, libraries, read};
use crate::resource::text;
use crate::{Converted, cel};

pub fn provide(mut converted: Converted, documents: &[Node<'_>]) -> Result<Converted, Invalid> {
    let entries = || documents.iter().copied().filter(|document| text(*document, "/kind") == "GlobalContextEntry");
    for spec in converted.resources.iter_mut().map(|resource| &mut resource["spec"]).filter(|it| it["module"] == CEL) {
        let calls = cel::references_in(&spec["settings"]).filter_map(libraries::global_entry);
        for name in calls.map(|name| name.map(str::to_owned)).collect::<Vec<_>>() {
            let name =
                name.ok_or_else(|| Invalid::new("/spec", "give globalContext.Get its name as a plain string"))?;
            let Some(entry) = entries().find(|entry| text(*entry, "/metadata/name") == name) else {
                return Err(Invalid::new("/spec", format!("the GlobalContextEntry {name} is not among the inputs")));
            };
            if given(entry, "/spec/apiCall").is_some() {
                let problem =
                    format!("the GlobalContextEntry {name} has an apiCall; CEL can read a kubernetesResource");
                return Err(Invalid::new("/spec", problem));
            }
            if let Some(wanted) = given(entry, "/spec/kubernetesResource") {
                cel::allow_lookups(spec, [context::capability(text(wanted, "/group"), text(wanted, "/resource"))]);
            }
            spec["settings"]["kyverno"]["globalContext"][&name] = read::<Value>(entry, "/spec")?;
        }
    }
    Ok(converted)
}
