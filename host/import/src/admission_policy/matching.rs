//! A policy's `matchConstraints`, and a binding's `matchResources`.

use serde_json::{Value, json};
use stile_api::{Invalid, LabelSelector, Operator, Requirement, read_typed};
use stile_values::Node;

use crate::cel;
use crate::resource::{only_fields, text};
use crate::rules::{self, Rule};

/// What the API server shows no admission policy.
const EXEMPT: [(&str, &str); 10] = [
    ("admissionregistration.k8s.io", "mutatingadmissionpolicies"),
    ("admissionregistration.k8s.io", "mutatingadmissionpolicybindings"),
    ("admissionregistration.k8s.io", "validatingadmissionpolicies"),
    ("admissionregistration.k8s.io", "validatingadmissionpolicybindings"),
    ("authentication.k8s.io", "selfsubjectreviews"),
    ("authentication.k8s.io", "tokenreviews"),
    ("authorization.k8s.io", "localsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectaccessreviews"),
    ("authorization.k8s.io", "selfsubjectrulesreviews"),
    ("authorization.k8s.io", "subjectaccessreviews"),
];

/// What a rule for every resource takes in, and Stile's `*` does not.
const ALSO_IN_EVERYTHING: [&str; 4] = ["coordination.k8s.io/*", "core/Event", "events.k8s.io/*", "openreports.io/*"];

pub struct Matching {
    pub rules: Vec<Rule>,
    excluded: Vec<Rule>,
    exact_versions: bool,
    namespaces: LabelSelector,
    objects: LabelSelector,
}

impl Matching {
    pub fn read(document: Node<'_>, path: &str) -> Result<Self, Invalid> {
        only_fields(
            document,
            path,
            &["excludeResourceRules", "matchPolicy", "namespaceSelector", "objectSelector", "resourceRules"],
        )?;
        let selector = |key: &str| {
            let path = format!("{path}/{key}");
            read_typed(document.at(&path).filter(|node| !node.is_null()).unwrap_or(Node::EMPTY_MAP), &path)
        };
        Ok(Self {
            rules: rules::read(document, &format!("{path}/resourceRules"))?,
            excluded: rules::read(document, &format!("{path}/excludeResourceRules"))?,
            exact_versions: text(document, &format!("{path}/matchPolicy")) == "Exact",
            namespaces: selector("namespaceSelector")?,
            objects: selector("objectSelector")?,
        })
    }

    pub fn names(&self, group: &str, resource: &str) -> bool {
        self.rules.iter().any(|rule| rule.names(group, resource))
    }

    pub fn names_everything(&self) -> bool {
        self.names("*", "*")
    }

    /// A `match` that takes in what both do, and CEL for the rest.
    pub fn and(mut self, mut binding: Self) -> (Value, String) {
        let mut selection = rules::select(&self.rules, self.exact_versions);
        let mut terms = vec![selection.condition];
        for each in [&self, &binding] {
            terms.push(cel::not(&rules::narrowing_condition(&each.excluded, each.exact_versions)));
        }
        if !binding.rules.is_empty() {
            terms.push(rules::narrowing_condition(&binding.rules, binding.exact_versions));
        }
        if self.names_everything() {
            selection.kinds.extend(ALSO_IN_EVERYTHING.map(String::from));
        }
        let exempt = EXEMPT.iter().filter(|(group, resource)| self.names(group, resource));
        let exempt: Vec<String> = exempt.map(|(group, resource)| format!("{group}/{resource}")).collect();
        if !exempt.is_empty() {
            terms.push(cel::not(&cel::is_one_of("request.resource.group + '/' + request.resource.resource", exempt)));
        }
        if self.objects.is_empty() {
            std::mem::swap(&mut self.objects, &mut binding.objects);
        }
        // One selector may be met by the old object and the other by the new, so they cannot be merged.
        if !binding.objects.is_empty() {
            let meets = |object: &str| cel::all([format!("{object} != null"), cel::selects(&binding.objects, object)]);
            terms.push(cel::any(["object", "oldObject"].map(meets)));
        }
        let labels = binding.namespaces.match_labels.into_iter();
        let labels = labels.map(|(key, value)| Requirement { key, operator: Operator::In, values: vec![value] });
        self.namespaces.match_expressions.extend(labels.chain(binding.namespaces.match_expressions));
        terms.push(rules::selector_condition(&self.rules, &self.namespaces, !self.objects.is_empty()));
        let matching = json!({
            "resourceRules": rules::resource_rules(&self.rules, self.exact_versions),
            "kinds": selection.kinds,
            "operations": selection.operations,
            "subresources": selection.subresources,
            "namespaceSelector": self.namespaces,
            "objectSelector": self.objects,
        });
        (matching, cel::all(terms))
    }
}
