//! Which containers a finding concerns.

use std::collections::HashMap;

use stile_api::ExemptContainer;
use stile_object::{Lookup, pod};
use stile_values::{Node, pointer};

/// The containers of one object. An object can have a finding for each, so no list is walked for each finding.
pub(super) struct Containers<'a> {
    object: Node<'a>,
    lookup: Lookup<'a>,
    /// By the list's path.
    lists: HashMap<String, Vec<Node<'a>>>,
    /// By the addresses of an Exemption's `containers` and of a container, or none for the whole Pod.
    matches: HashMap<(usize, Option<usize>), bool>,
}

impl<'a> Containers<'a> {
    pub fn of(object: Node<'a>) -> Self {
        Self { object, lookup: Lookup::new(object), lists: HashMap::new(), matches: HashMap::new() }
    }

    /// Whether all the containers that `path` concerns are `exempt`, and there is at least one.
    pub fn are_within(&mut self, exempt: &'a [ExemptContainer], path: &str) -> bool {
        let (one, object) = (self.at(path), self.object);
        *self.matches.entry((exempt.as_ptr().addr(), one.map(address))).or_insert_with(|| {
            let mut all = concerned(one, object).peekable();
            all.peek().is_some() && all.all(|(name, image)| exempt.iter().any(|exempt| exempt.matches(name, image)))
        })
    }

    /// The container that `path` is in.
    pub fn at(&mut self, path: &str) -> Option<Node<'a>> {
        let (mut segments, mut end) = (path.strip_prefix('/')?.split('/').peekable(), 0);
        while let Some(segment) = segments.next() {
            end += 1 + segment.len();
            if !pod::CONTAINER_LISTS.contains(&segment) {
                continue;
            }
            let list = &path[..end];
            let items = self
                .lists
                .entry(list.to_owned())
                .or_insert_with(|| self.lookup.at(list).unwrap_or(Node::NULL).items().collect());
            if !items.is_empty() {
                return items.get(pointer::index(segments.peek()?)?).copied();
            }
        }
        None
    }
}

pub(super) fn address(container: Node<'_>) -> usize {
    container.flat().as_ptr().addr()
}

/// The name and image of `one` container. With none, of each: what concerns the whole Pod concerns them all.
pub(super) fn concerned<'a>(one: Option<Node<'a>>, object: Node<'a>) -> impl Iterator<Item = (&'a str, &'a str)> {
    let spec = if one.is_none() { object.get("spec").unwrap_or(Node::NULL) } else { Node::NULL };
    let all = pod::CONTAINER_LISTS.into_iter().flat_map(move |list| pod::items(spec, list));
    one.into_iter().chain(all.map(|(_, container)| container)).map(|container| {
        let text = |key: &str| container.get(key).and_then(Node::as_str).unwrap_or_default();
        (text("name"), text("image"))
    })
}

/// The container, of a Pod or of a template, that `path` is in.
pub fn container_at<'a>(object: Node<'a>, path: &str) -> Option<Node<'a>> {
    Containers::of(object).at(path)
}
