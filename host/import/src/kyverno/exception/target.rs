//! The Stile policies that came of the rules that an exception names.

use serde::Deserialize;
use serde_json::Value;
use stile_api::{Invalid, KindPattern};
use stile_go::wildcard_matches;
use stile_values::Node;

use crate::Conversion;
use crate::kyverno::autogen::{self, CONTROLLERS};
use crate::kyverno::earlier::action_of;
use crate::kyverno::{CEL, CEL_GROUP, given, home, policy_name, read, writing};
use crate::resource::{group_and_kind, text};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reference {
    #[serde(alias = "name")]
    policy_name: String,
    #[serde(default)]
    rule_names: Vec<String>,
    kind: Option<String>,
}

#[derive(Default)]
pub struct Named {
    pub targets: Vec<Target>,
    /// A sentence for each policy that is not there.
    pub missing: Vec<String>,
}

pub struct Target {
    pub name: String,
    /// Its place among the conversions, and among that one's resources.
    pub conversion: usize,
    pub resource: usize,
    /// With `applyRules: One`, the place in its `unless` of the earlier rule that is named.
    pub earlier: Option<usize>,
    /// Whether the named rule is one of a policy with `applyRules: One`.
    pub is_alternative: bool,
    pub by_templates: bool,
    /// Whether it is a CEL policy that writes to the cluster.
    pub is_cel_writer: bool,
    /// Whether it is for stored objects, and so has no requester.
    pub writes: bool,
    /// The kinds that it sees under the rule names that the exception lists.
    pub named: Vec<KindPattern>,
    pub own: Vec<KindPattern>,
}

impl Named {
    pub fn by(exception: Node<'_>, documents: &[Node<'_>], done: &[Conversion]) -> Result<Self, Invalid> {
        let list = if group_and_kind(exception).0 == CEL_GROUP { "/spec/policyRefs" } else { "/spec/exceptions" };
        let (references, mut named) = (read::<Vec<Reference>>(exception, list)?, Self::default());
        for reference in &references {
            let is_named = |at: &usize| reference.names(exception, documents[done[*at].document]);
            let rules: Vec<usize> = (0..done.len()).filter(is_named).collect();
            if rules.is_empty() {
                named.missing.push(format!("the policy {} is not among the inputs", reference.policy_name));
            }
            for at in rules {
                named.targets.extend(reference.targets(documents[done[at].document], done, at));
            }
        }
        if !references.is_empty() && named.missing.len() == references.len() {
            return Err(Invalid::new(format!("{list}/0"), named.missing.remove(0)));
        }
        Ok(named)
    }
}

impl Reference {
    fn names(&self, exception: Node<'_>, policy: Node<'_>) -> bool {
        let (name, (group, kind)) = (text(policy, "/metadata/name"), group_and_kind(policy));
        let namespace = home(policy).filter(|_| group != CEL_GROUP);
        group == group_and_kind(exception).0
            && (group != CEL_GROUP || self.kind.as_deref() == Some(kind))
            && self.policy_name == namespace.map_or(name.to_owned(), |namespace| format!("{namespace}/{name}"))
    }

    fn targets(&self, policy: Node<'_>, done: &[Conversion], conversion: usize) -> Vec<Target> {
        let rule = &done[conversion];
        let lists = |name: &str| rule.part.is_empty() || self.rule_names.iter().any(|it| wildcard_matches(it, name));
        let is_alternative = text(policy, "/spec/applyRules") == "One";
        let mut targets = Vec::new();
        for (resource, form, made) in policies(policy, rule) {
            let own: Vec<KindPattern> = Vec::deserialize(&made["spec"]["match"]["kinds"]).unwrap_or_default();
            let by_templates = made["spec"]["podTemplates"] == "enforce";
            let controllers =
                CONTROLLERS.iter().filter(|(_, kind)| by_templates && lists(&autogen::rule_name(kind, &rule.part)));
            let is_listed = lists(&forms(&rule.part)[form]);
            let named = own.iter().filter(|_| is_listed).cloned();
            let named: Vec<_> =
                named.chain(controllers.map(|(group, kind)| KindPattern::exactly(group, kind))).collect();
            let name = made["metadata"]["name"].as_str().unwrap_or_default().to_owned();
            let target = |earlier, named| Target {
                name: name.clone(),
                conversion,
                resource,
                earlier,
                is_alternative,
                by_templates,
                is_cel_writer: is_cel_writer(made),
                writes: made["spec"]["capabilities"]["write"].is_array(),
                named,
                own: own.clone(),
            };
            targets.extend((!named.is_empty()).then(|| target(None, named)));
            // An earlier rule that is excepted has not applied, so this one's turn comes.
            for (at, earlier) in earlier_rules(policy, &rule.part).into_iter().enumerate().filter(|_| is_alternative) {
                let conversions = done.iter().filter(|other| other.document == rule.document && other.part == earlier);
                let has_form = conversions
                    .flat_map(|other| policies(policy, other))
                    .any(|(_, its, made)| its == form || made["spec"]["podTemplates"] == "enforce");
                let is_listed = lists(&forms(earlier)[if has_form { form } else { 0 }]);
                targets.extend(is_listed.then(|| target(Some(at), own.clone())));
            }
        }
        targets
    }
}

/// The names of a rule, and of what autogen makes of it.
fn forms(rule: &str) -> [String; 3] {
    [rule.to_owned(), autogen::rule_name("", rule), autogen::rule_name("CronJob", rule)]
}

/// Each policy that came of a rule, with its place and that of its name among the [`forms`].
fn policies<'c>(policy: Node<'_>, rule: &'c Conversion) -> Vec<(usize, usize, &'c Value)> {
    let names = forms(&rule.part).map(|name| policy_name(policy, &name));
    let made = rule.result.iter().flat_map(|converted| converted.resources.iter().enumerate());
    let form = |made: &Value| {
        names.iter().position(|name| made["metadata"]["name"] == *name).or(is_cel_writer(made).then_some(0))
    };
    made.filter_map(|(at, made)| Some((at, form(made)?, made))).collect()
}

fn is_cel_writer(policy: &Value) -> bool {
    policy["spec"]["module"] == CEL && policy["spec"].get("reconcile").is_some()
}

/// The rules before `name` that have the same action.
fn earlier_rules<'d>(policy: Node<'d>, name: &str) -> Vec<&'d str> {
    let rules = policy.all_at("/spec/rules/*");
    let Some(at) = rules.iter().position(|rule| text(*rule, "/name") == name) else { return Vec::new() };
    if writing::writes(rules[at]) {
        return Vec::new();
    }
    let action = format!("/{}", action_of(rules[at]));
    let is_alike = |rule: &&Node<'_>| given(**rule, &action).is_some() && !writing::writes(**rule);
    rules[..at].iter().filter(is_alike).map(|rule| text(*rule, "/name")).collect()
}
