//! A suite's Exemptions.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;
use stile_api::{ConfigSpec, Invalid, Resource, Spec, read_typed};
use stile_exemption::{Exemption, check_exemption};
use stile_loader::Resources;
use stile_values::{Doc, Node};

/// Each entry is an Exemption or the path of a file, which is then added to `used`.
pub fn read(suite: Node<'_>, policy: &str, folder: &Path, used: &mut Vec<PathBuf>) -> Result<Vec<Exemption>, Invalid> {
    let entries: Option<Vec<Value>> = read_typed(suite.get("exemptions").unwrap_or(Node::NULL), "/exemptions")?;
    let mut exemptions = Vec::new();
    for (index, entry) in entries.iter().flatten().enumerate() {
        let at = format!("/exemptions/{index}");
        let found = if let Value::String(name) = entry {
            used.push(folder.join(name));
            from_file(folder.join(name)).map_err(|error| Invalid::new(&at, format!("{error:#}")))?
        } else {
            vec![in_place(entry).map_err(|invalid| Invalid::new(at.clone() + &invalid.path, invalid.problem))?]
        };
        if !found.iter().flat_map(|exemption| &exemption.spec.policies).any(|named| named.name == policy) {
            let problem = format!("no Exemption here names the policy {policy:?}; the suite's `name` sets that");
            return Err(Invalid::new(at, problem));
        }
        exemptions.extend(found);
    }
    Ok(exemptions)
}

fn from_file(path: PathBuf) -> anyhow::Result<Vec<Exemption>> {
    let exemptions = Resources::read(&[path])?.exemptions;
    let resources = Resources { exemptions, ..Resources::default() }.checked(Timestamp::now())?;
    Ok(resources.exemptions.iter().map(|declared| declared.exemption.clone()).collect())
}

fn in_place(entry: &Value) -> Result<Exemption, Invalid> {
    let Resource { name, spec: Spec::Exemption(spec) } = Resource::read(Doc::from(entry).root())? else {
        return Err(Invalid::new("/kind", "expected an Exemption"));
    };
    check_exemption(&spec, &ConfigSpec::default(), Timestamp::now())?;
    Ok(Exemption { name: name.into(), spec: spec.into() })
}
