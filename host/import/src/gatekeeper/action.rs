//! `enforcementAction`, as a mode.

use serde::Deserialize;
use stile_api::Invalid;
use stile_values::Node;

use super::template::read;

/// The mildest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Dryrun,
    Warn,
    Deny,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Scoped {
    action: Action,
    enforcement_points: Vec<Point>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Point {
    name: PointName,
}

#[derive(Clone, Copy, Deserialize)]
enum PointName {
    #[serde(rename = "*")]
    All,
    #[serde(rename = "validation.gatekeeper.sh")]
    Webhook,
    #[serde(rename = "vap.k8s.io")]
    AdmissionPolicy,
    #[serde(rename = "audit.gatekeeper.sh")]
    Audit,
    #[serde(rename = "gator.gatekeeper.sh")]
    Gator,
}

/// None if the Constraint does nothing in a cluster.
pub fn mode(constraint: Node<'_>, is_cel: bool) -> Result<Option<&'static str>, Invalid> {
    let action = match read::<Option<String>>(constraint, "/spec/enforcementAction")?.as_deref() {
        None | Some("") => Some(Action::Deny),
        Some("scoped") => {
            let entries: Vec<Scoped> = read(constraint, "/spec/scopedEnforcementActions")?;
            let at_admission = |action, point: &Point| match point.name {
                PointName::All | PointName::Webhook => Some(action),
                PointName::AdmissionPolicy => is_cel.then_some(action),
                PointName::Audit => Some(Action::Dryrun),
                PointName::Gator => None,
            };
            let points =
                entries.iter().flat_map(|entry| entry.enforcement_points.iter().map(|point| (entry.action, point)));
            points.filter_map(|(action, point)| at_admission(action, point)).max()
        }
        Some(_) => Some(read(constraint, "/spec/enforcementAction")?),
    };
    Ok(action.map(|action| match action {
        Action::Dryrun => "audit",
        Action::Warn => "warn",
        Action::Deny => "enforce",
    }))
}
