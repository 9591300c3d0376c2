//! The variable `request`, of which only the parts that are read are fetched.

use std::cell::{Cell, RefCell};

use stile_jmespath::{Error, Value};
use stile_policy::{Field, Operation, Review};
use stile_values::{Node, pointer};

use super::given::Answer;
use crate::context::failed;
use crate::matching;
use crate::reads::Reads;

const FIELDS: [&str; 15] = [
    "dryRun",
    "kind",
    "name",
    "namespace",
    "object",
    "oldObject",
    "operation",
    "options",
    "requestKind",
    "requestResource",
    "requestSubResource",
    "resource",
    "subResource",
    "uid",
    "userInfo",
];

pub struct Request<'a> {
    review: &'a Review<'a>,
    pub matching: matching::Request<'a>,
    pub operation: Operation,
    /// The object as earlier lists of a `mutate.foreach` left it.
    pub patched: Cell<Option<Node<'a>>>,
    /// The parts of the object that were handed out.
    fetched: RefCell<Vec<(Field<'a>, Node<'a>)>>,
}

impl<'a> Request<'a> {
    pub fn new(review: &'a Review<'a>) -> Result<Self, Error> {
        Ok(Self {
            review,
            matching: matching::Request::new(review),
            operation: review.operation().map_err(failed)?,
            patched: Cell::default(),
            fetched: RefCell::default(),
        })
    }

    /// `path` starts with `request`. If `prefers_old`, the old object stands in for that of a DELETE.
    pub fn variable(&self, path: &[String], prefers_old: bool, reads: &Reads) -> Answer<'a> {
        let Some(field) = path.get(1) else {
            let each = FIELDS.iter().map(|field| {
                let found = self.variable(&["request".into(), (*field).into()], false, reads)?;
                Ok(found.filter(|(_, steps)| *steps == 2).map(|(value, _)| (*field, value)))
            });
            return Ok(Some((Value::map(each.collect::<Result<Vec<_>, Error>>()?.into_iter().flatten()), 1)));
        };
        let is_delete = self.operation == Operation::Delete;
        let field = if field == "object" && prefers_old && is_delete { "oldObject" } else { field };
        let names = |names: stile_policy::Result<&[String]>| {
            reads.add_pointer("/userInfo");
            Ok(Some((Value::list(names.map_err(failed)?.iter().map(|name| name.clone().into())), 2)))
        };
        match field {
            "roles" => return names(self.matching.roles()),
            "clusterRoles" => return names(self.matching.cluster_roles()),
            _ => {
                let mut place = String::with_capacity(96);
                pointer::push(&mut place, field);
                path[2..].iter().for_each(|step| pointer::push(&mut place, step));
                reads.add_pointer(&place);
            }
        }
        let (value, steps) = match field {
            "object" if is_delete => (Node::NULL, 2),
            "oldObject" if !is_delete && self.operation != Operation::Update => (Node::NULL, 2),
            "object" => match self.patched.get() {
                Some(patched) => (patched, 2),
                None => self.part(self.review.object(), path, true)?,
            },
            "oldObject" => self.part(self.review.old_object(), path, false)?,
            _ => match self.review.request().get(field.to_owned()).raw().map_err(failed)? {
                // The API server leaves an empty list out, and some operators tell that from an empty one.
                found if path.get(2).is_some_and(|key| key == "groups") && found.all_at("/groups/*").is_empty() => {
                    (Node::EMPTY_MAP, 2)
                }
                found if !found.is_null() => (found, 2),
                _ if matches!(field, "name" | "namespace") => return Ok(Some(("".into(), 2))),
                _ if field == "options" => (Node::NULL, 2),
                _ if field == "userInfo" => (Node::EMPTY_MAP, 2),
                _ => (Node::EMPTY_MAP, 1),
            },
        };
        Ok(Some((value.into(), steps)))
    }

    /// The host hands out an object's fields, and those of its metadata, one by one.
    fn part(&self, object: Field<'a>, path: &[String], is_new: bool) -> Result<(Node<'a>, usize), Error> {
        let steps = path.len().min(if path.get(2).is_some_and(|field| field == "metadata") { 4 } else { 3 });
        let field = path[2..steps].iter().fold(object, |field, step| field.get(step.clone()));
        let found = field.raw().map_err(failed)?;
        if found.is_null() {
            return Ok((Node::EMPTY_MAP, steps - 1));
        }
        let mut fetched = self.fetched.borrow_mut();
        if is_new && !fetched.iter().any(|(_, known)| std::ptr::eq(known.flat(), found.flat())) {
            fetched.push((field, found));
        }
        Ok((found, steps))
    }

    /// Where in the object a list or a map is, if it was taken from there as it is.
    pub fn place_of(&self, value: &Value<'_>) -> Option<String> {
        let Value::Node(wanted) = value else { return None };
        let start = wanted.flat().as_ptr();
        let holds = |node: &Node<'_>| node.flat().as_ptr_range().contains(&start);
        let (field, mut node) = self.fetched.borrow().iter().find(|(_, node)| holds(node))?.clone();
        let mut place = field.path();
        while node.flat().as_ptr() != start {
            let item = node.items().enumerate().find(|(_, item)| holds(item)).map(|(at, item)| (at.to_string(), item));
            let entry = || node.entries().find(|(_, value)| holds(value)).map(|(key, value)| (key.to_owned(), value));
            let (step, child) = item.or_else(entry)?;
            pointer::push(&mut place, &step);
            node = child;
        }
        Some(place)
    }

    /// The namespace and the name of the requester, if that is a service account.
    pub fn service_account(&self) -> Result<(&'a str, &'a str), Error> {
        let user = self.review.request().get("userInfo").get("username").str().map_err(failed)?;
        let account = user.and_then(|user| user.strip_prefix("system:serviceaccount:")?.split_once(':'));
        Ok(account.unwrap_or_default())
    }
}
