//! Pointers in which `*` stands for every item or entry.

use std::borrow::Cow;

use crate::{Builder, Kind, Node, pointer};

impl<'a> Node<'a> {
    /// Every value that `pattern` leads to.
    pub fn all_at(self, pattern: &str) -> Vec<Node<'a>> {
        let Some(segments) = pointer::segments(pattern) else { return Vec::new() };
        segments.fold(vec![self], |parents, segment| match &*segment {
            "*" => parents
                .iter()
                .flat_map(|parent| parent.items().chain(parent.entries().map(|(_, value)| value)))
                .collect(),
            key => parents.iter().filter_map(|parent| parent.child(key)).collect(),
        })
    }
}

/// The parts of a document to keep.
pub struct Projection<'p>(Vec<Vec<Cow<'p, str>>>);

impl<'p> Projection<'p> {
    /// With no pattern, everything is kept. None if one is no pointer.
    pub fn new(patterns: &'p [String]) -> Option<Self> {
        let paths = patterns.iter().map(|pattern| Some(pointer::segments(pattern)?.collect()));
        paths.collect::<Option<_>>().map(Self)
    }

    /// Writes what is kept of `node`, each part in its place.
    pub fn write(&self, node: Node<'_>, out: &mut Builder) {
        match &self.0[..] {
            [] => out.node(node),
            paths => project(node, &paths.iter().map(Vec::as_slice).collect::<Vec<_>>(), out),
        }
    }
}

fn project(node: Node<'_>, paths: &[&[Cow<'_, str>]], out: &mut Builder) {
    let below = |key: &str| -> Vec<&[Cow<'_, str>]> {
        paths
            .iter()
            .filter_map(|path| path.split_first())
            .filter(|(first, _)| *first == key || *first == "*")
            .map(|(_, rest)| rest)
            .collect()
    };
    match node.kind() {
        _ if paths.iter().any(|path| path.is_empty()) => out.node(node),
        Kind::Map => out.map(|out| {
            for (key, value) in node.entries() {
                let paths = below(key);
                if !paths.is_empty() {
                    project(value, &paths, out.key(key));
                }
            }
        }),
        // An item that is not wanted becomes null, so that the others keep their indices.
        Kind::List => out.list(|out| {
            for (index, item) in node.items().enumerate() {
                match &below(&index.to_string())[..] {
                    [] => out.null(),
                    paths => project(item, paths, out),
                }
            }
        }),
        _ => out.node(node),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Doc;

    #[test]
    fn wildcards_find_and_keep_parts() {
        let doc = Doc::parse(r#"{"a":[{"x":1,"y":2},{"y":3},{"x":4}],"b":{"c":[5,6]},"d":7}"#).unwrap();
        assert_eq!(doc.root().all_at("/a/*/x").into_iter().map(Node::to_json).collect::<Vec<_>>(), ["1", "4"]);
        let patterns = ["/a/*/x".to_owned(), "/b/c/1".to_owned()];
        let kept = Doc::build(|out| Projection::new(&patterns).unwrap().write(doc.root(), out));
        assert_eq!(kept.to_string(), r#"{"a":[{"x":1},{},{"x":4}],"b":{"c":[null,6]}}"#);
    }
}
