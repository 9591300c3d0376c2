//! A Constraint's `match`, as Stile's.

use serde::Deserialize;
use serde_json::{Value, json};
use stile_api::{Invalid, KindPattern, LabelSelector};
use stile_object::{kinds, schema};
use stile_values::Node;

use super::config::Config;
use super::template::read;
use crate::cel;

const PATH: &str = "/spec/match";
/// The kinds that Gatekeeper's webhook is sent as subresources, and that Stile's wildcards leave out.
const SUBRESOURCE_KINDS: [(&str, &str); 3] = [("autoscaling", "Scale"), ("policy", "Eviction"), ("", "Binding")];
const IS_NAMESPACE: &str = "(request.kind.kind == 'Namespace' && request.kind.?group.orValue('') == '')";
const SUBJECT: &str = "(object == null ? oldObject : object)";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Written {
    kinds: Option<Vec<Kinds>>,
    scope: Option<Scope>,
    namespaces: Option<Vec<String>>,
    excluded_namespaces: Option<Vec<String>>,
    label_selector: Option<LabelSelector>,
    namespace_selector: Option<LabelSelector>,
    name: Option<String>,
    source: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Kinds {
    api_groups: Option<Vec<String>>,
    kinds: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
enum Scope {
    Cluster,
    Namespaced,
    #[serde(rename = "*")]
    All,
}

pub struct Matching {
    pub kinds: Vec<KindPattern>,
    /// Stile's `match`, but for its operations and subresources.
    pub fields: Value,
}

impl Matching {
    pub fn covers(&self, group: &str, kind: &str) -> bool {
        self.kinds.iter().any(|pattern| pattern.matches(group, kind))
    }
}

pub fn of(constraint: Node<'_>, config: &Config) -> Result<Matching, Invalid> {
    let written: Written = read::<Option<_>>(constraint, PATH)?.unwrap_or_default();
    if let Some(source) = written.source.filter(|source| !matches!(source.as_str(), "" | "All" | "Original")) {
        return Err(Invalid::new(format!("{PATH}/source"), format!("the source {source} is not supported")));
    }
    let kinds = patterns(written.kinds.unwrap_or_default())?;
    let is_namespace = |pattern: &KindPattern| pattern.matches("", "Namespace");
    let is_namespaced = format!("({} != '' && !{IS_NAMESPACE})", cel::NAMESPACE);
    let mut conditions = Vec::new();

    let scope = written.scope.unwrap_or(Scope::All);
    if scope != Scope::All && !kinds.iter().all(|pattern| scope_of(pattern) == scope) {
        conditions
            .push(("scope", if scope == Scope::Cluster { cel::not(&is_namespaced) } else { is_namespaced.clone() }));
    }

    // Gatekeeper's list of namespaces lets cluster-scoped objects through, and Stile's does not.
    let mut namespaces = written.namespaces.unwrap_or_default();
    let has_namespace =
        |pattern| scope_of(pattern) == Scope::Namespaced || *pattern == KindPattern::exactly("", "Namespace");
    if !namespaces.is_empty() && scope != Scope::Namespaced && !kinds.iter().all(has_namespace) {
        let listed = |name: &str| cel::any(namespaces.iter().map(|wanted| wildcard(name, wanted)));
        let (own, around) = (listed(&metadata("name")), listed(cel::NAMESPACE));
        conditions.push(("namespaces", format!("{IS_NAMESPACE} ? {own} : ({} == '' || {around})", cel::NAMESPACE)));
        namespaces.clear();
    }

    if let Some(name) = written.name.filter(|name| !name.is_empty()) {
        let generated = name.ends_with('*').then(|| wildcard(&metadata("generateName"), &name));
        conditions.push(("name", cel::any([wildcard(&metadata("name"), &name)].into_iter().chain(generated))));
    }

    // Stile would let the old Namespace meet one selector and the new one the other.
    if let (Some(one), Some(other)) = (&written.label_selector, &written.namespace_selector)
        && kinds.iter().any(is_namespace)
    {
        let meets = |object: &str| {
            cel::all([format!("{object} != null"), cel::selects(one, object), cel::selects(other, object)])
        };
        conditions.push(("selectors", cel::any([cel::not(IS_NAMESPACE), meets("object"), meets("oldObject")])));
    }

    let excluded = [written.excluded_namespaces.unwrap_or_default(), config.excluded_namespaces.clone()].concat();
    let conditions = conditions.into_iter().map(|(name, expression)| json!({"name": name, "expression": expression}));
    let fields = json!({
        "kinds": kinds.iter().map(KindPattern::to_string).collect::<Vec<_>>(),
        "namespaces": namespaces,
        "excludeNamespaces": excluded,
        "objectSelector": written.label_selector,
        "namespaceSelector": written.namespace_selector,
        "conditions": conditions.collect::<Vec<_>>(),
    });
    Ok(Matching { kinds, fields })
}

fn patterns(mut entries: Vec<Kinds>) -> Result<Vec<KindPattern>, Invalid> {
    if entries.is_empty() {
        entries.push(Kinds { api_groups: None, kinds: None });
    }
    let or_any =
        |names: Option<Vec<String>>| names.filter(|names| !names.is_empty()).unwrap_or_else(|| vec!["*".into()]);
    let mut all = Vec::new();
    for (place, entry) in entries.into_iter().enumerate() {
        let refuse = |problem: String| Invalid::new(format!("{PATH}/kinds/{place}"), problem);
        let kinds = or_any(entry.kinds);
        for group in or_any(entry.api_groups) {
            if group == "core" || group == "v1" {
                return Err(refuse(format!("in Gatekeeper the group {group} matches nothing; the core group is \"\"")));
            }
            for kind in &kinds {
                let pattern = KindPattern::try_from(format!("{group}/{kind}")).map_err(refuse)?;
                let covered = SUBRESOURCE_KINDS.iter().filter(|(group, _)| kind == "*" && pattern.matches_group(group));
                let covered: Vec<_> = covered.map(|(group, kind)| KindPattern::exactly(group, kind)).collect();
                for pattern in [pattern].into_iter().chain(covered) {
                    if !all.contains(&pattern) {
                        all.push(pattern);
                    }
                }
            }
        }
    }
    Ok(all)
}

/// `All` if it is not known.
fn scope_of(pattern: &KindPattern) -> Scope {
    let (Some(group), Some(kind)) = (&pattern.group, &pattern.kind) else { return Scope::All };
    // Constraints list groups and kinds together, which gives pairs such as apps/Pod that no cluster has.
    let is_built_in_group = group.is_empty() || matches!(group.as_str(), "apps" | "batch" | "extensions");
    if kinds::is_cluster_scoped(group, kind) {
        Scope::Cluster
    } else if is_built_in_group || schema::bundled_kinds().any(|own| own == (group, kind)) {
        Scope::Namespaced
    } else {
        Scope::All
    }
}

fn metadata(field: &str) -> String {
    format!("{SUBJECT}.?metadata.?{field}.orValue('')")
}

/// A `*` counts at either end.
fn wildcard(name: &str, wanted: &str) -> String {
    match (wanted.strip_prefix('*'), wanted.strip_suffix('*')) {
        (Some(_), Some(_)) => format!("{name}.contains({})", cel::string(wanted.trim_matches('*'))),
        (Some(end), None) => format!("{name}.endsWith({})", cel::string(end)),
        (None, Some(start)) => format!("{name}.startsWith({})", cel::string(start)),
        (None, None) => cel::is_one_of(name, [wanted]),
    }
}
