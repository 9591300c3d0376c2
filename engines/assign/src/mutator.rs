//! One mutator: what it may say, and what it does.

use stile_policy::prelude::*;
use stile_values::{Doc, Kind as Type, Node};

use crate::change::{self, TestedStep};
use crate::image::Parts;
use crate::location::{self, Step};
use crate::matching::Request;
use crate::written::{self, ApplyTo, Assign, Condition, Kind, Match, MetadataField, Parameters, SetOperation};

pub struct Mutator {
    /// Its kind and name.
    pub label: String,
    pub apply_to: Vec<ApplyTo>,
    matching: Match,
    pub steps: Vec<TestedStep>,
    pub action: Action,
}

pub enum Action {
    Value(Doc),
    Metadata(MetadataField),
    Image(Parts),
    Set(SetOperation, Vec<Doc>),
}

impl Mutator {
    pub fn compile(written: &written::Mutator, label: String) -> Result<Self, String> {
        let steps = location::parse(&written.location).map_err(|problem| format!("location: {problem}"))?;
        let action = action(written.kind, &written.parameters)?;
        check_location(written.kind, &steps, &action).map_err(|problem| format!("location: {problem}"))?;
        written.matching.check()?;
        let mut tests = path_tests(&steps, &written.parameters)?;
        let is_partial =
            |entry: &ApplyTo| [&entry.groups, &entry.versions, &entry.kinds].iter().any(|it| it.is_empty());
        if written.kind == Kind::AssignMetadata {
            if !written.apply_to.is_empty() || !written.parameters.path_tests.is_empty() {
                return Err("it takes no applyTo and no pathTests".into());
            }
            tests = vec![None, None, Some(Condition::MustNotExist)];
        } else if written.apply_to.is_empty() || written.apply_to.iter().any(is_partial) {
            return Err("applyTo must list groups, versions and kinds".into());
        }
        let steps = steps.into_iter().zip(tests).map(|(step, test)| TestedStep { step, test }).collect();
        Ok(Self { label, apply_to: written.apply_to.clone(), matching: written.matching.clone(), steps, action })
    }

    /// Whether it may apply, whatever the object holds.
    pub fn is_for(&self, request: &Request<'_>) -> bool {
        (self.apply_to.is_empty() || self.apply_to.iter().any(|entry| entry.covers(request)))
            && self.matching.covers(request)
    }

    /// None if it changes nothing.
    pub fn apply(&self, request: &Request<'_>, object: Node<'_>) -> Result<Option<Doc>> {
        if !self.matching.selects(request, object)? {
            return Ok(None);
        }
        let text = |text: &str| Some(Doc::build(|out| out.string(text)));
        change::make(object, &self.steps, &|old, path| match &self.action {
            Action::Value(value) => Ok(Some(value.clone())),
            Action::Metadata(MetadataField::Name) => Ok(text(object.str_at("/metadata/name").unwrap_or_default())),
            Action::Metadata(MetadataField::Namespace) => Ok(text(request.namespace)),
            Action::Image(parts) => {
                old.map_or(Ok(()), |old| change::expect(Type::String, old, path))?;
                Ok(text(&parts.replace_in(old.and_then(Node::as_str).unwrap_or_default())))
            }
            Action::Set(operation, values) => {
                old.map_or(Ok(()), |old| change::expect(Type::List, old, path))?;
                Ok(modify_set(old, *operation, values))
            }
        })
    }
}

fn modify_set(old: Option<Node<'_>>, operation: SetOperation, values: &[Doc]) -> Option<Doc> {
    let values = values.iter().map(Doc::root);
    let items: Vec<Node<'_>> = match (operation, old) {
        (SetOperation::Prune, _) => old?.items().filter(|item| !values.clone().any(|value| value == *item)).collect(),
        (SetOperation::Merge, None) => values.collect(),
        (SetOperation::Merge, Some(old)) => values.fold(old.items().collect(), |mut items, value| {
            if !items.contains(&value) {
                items.push(value);
            }
            items
        }),
    };
    Some(Doc::build(|out| out.list(|out| items.into_iter().for_each(|item| out.node(item)))))
}

fn action(kind: Kind, parameters: &Parameters) -> Result<Action, String> {
    let Parameters { assign, assign_domain, assign_path, assign_tag, values, operation, .. } = parameters;
    let parts = Parts { domain: assign_domain.clone(), path: assign_path.clone(), tag: assign_tag.clone() };
    let misplaced = [
        ("assign", assign.is_some() && !matches!(kind, Kind::Assign | Kind::AssignMetadata)),
        ("assignDomain, assignPath or assignTag", !parts.is_empty() && kind != Kind::AssignImage),
        ("values or operation", (values.is_some() || operation.is_some()) && kind != Kind::ModifySet),
    ];
    if let Some((fields, _)) = misplaced.iter().find(|(_, is_given)| *is_given) {
        return Err(format!("its parameters take no {fields}"));
    }
    match (kind, assign) {
        (Kind::AssignImage, _) => parts.check().map(|()| Action::Image(parts)),
        (Kind::ModifySet, _) => {
            let values = values.as_ref().ok_or("give parameters.values.fromList")?;
            Ok(Action::Set(operation.unwrap_or(SetOperation::Merge), values.from_list.iter().map(Doc::from).collect()))
        }
        (Kind::AssignMetadata, Some(Assign { value: Some(value), .. })) if !value.is_string() => {
            Err("parameters.assign.value must be a string".into())
        }
        (_, Some(Assign { value: Some(value), from_metadata: None })) => Ok(Action::Value(value.into())),
        (_, Some(Assign { value: None, from_metadata: Some(from) })) => Ok(Action::Metadata(from.field)),
        _ => Err("parameters.assign needs one of value and fromMetadata".into()),
    }
}

fn check_location(kind: Kind, steps: &[Step], action: &Action) -> Result<(), &'static str> {
    use Step::{Field, Items};
    match (kind, steps, action) {
        (Kind::AssignMetadata, [Field(root), Field(map), Field(_)], _)
            if root == "metadata" && (map == "labels" || map == "annotations") =>
        {
            Ok(())
        }
        (Kind::AssignMetadata, ..) => Err("expected metadata.labels.KEY or metadata.annotations.KEY"),
        (_, [Field(root), ..], _) if root == "metadata" => Err("only AssignMetadata may change metadata"),
        (_, [.., Items { key, .. }, Field(last)], _) if key == last => Err("an item's key cannot be changed"),
        (_, [.., Items { value: None, .. }], _) => Err("it cannot end in a *"),
        (_, [.., Items { key, value: Some(wanted) }], Action::Value(item)) => {
            let has_key = item.root().get(key) == Some(wanted.root());
            if has_key { Ok(()) } else { Err("it ends in an item, so the value must be a map with that item's key") }
        }
        (_, [.., Items { .. }], _) => Err("only an Assign with a value may end in an item"),
        _ => Ok(()),
    }
}

/// One for each step.
fn path_tests(steps: &[Step], parameters: &Parameters) -> Result<Vec<Option<Condition>>, String> {
    let mut tests = vec![None; steps.len()];
    for test in &parameters.path_tests {
        let tested = location::parse(&test.sub_path).map_err(|problem| format!("pathTests: {problem}"))?;
        if !steps.starts_with(&tested) {
            return Err(format!("pathTests: the location does not start with {:?}", test.sub_path));
        }
        if tests[tested.len() - 1].replace(test.condition).is_some_and(|other| other != test.condition) {
            return Err(format!("pathTests: {:?} is both MustExist and MustNotExist", test.sub_path));
        }
    }
    let mut below_missing = tests.iter().flatten().skip_while(|test| **test == Condition::MustExist);
    if below_missing.any(|test| *test == Condition::MustExist) {
        return Err("pathTests: a path cannot exist inside one that must not".into());
    }
    Ok(tests)
}
