use stile_values::Node;

use crate::Conversion;

pub fn claims(_: Node<'_>) -> bool {
    false
}

pub fn convert(_: &[Node<'_>]) -> Vec<Conversion> {
    Vec::new()
}
