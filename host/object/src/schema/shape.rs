//! What the check keeps of a schema.

use stile_values::Doc;

/// A place in a list of shapes. Schemas may refer to themselves, so shapes do not own one another.
pub(super) type Id = usize;

/// The first shape of every list.
pub(super) const ANY: Id = 0;

/// What a value must be, unless it is null.
pub(super) enum Shape {
    Any,
    Scalar(Scalar),
    /// One of a list of values.
    Enum(Doc),
    List(Id),
    Map {
        /// Sorted by name.
        fields: Box<[(Box<str>, Id)]>,
        /// None if it takes no other keys.
        others: Option<Id>,
    },
    /// A shape, with the facts by which it is merged.
    Merged {
        of: Id,
        facts: Doc,
    },
    /// The bundled ObjectMeta, which a custom resource's schema does not spell out.
    Metadata,
}

#[derive(Clone, Copy)]
pub(crate) enum Scalar {
    Bool,
    Int32,
    Int64,
    Number,
    String,
    Int32OrString,
    Int64OrString,
    Quantity,
    /// A quantity in a custom resource, where a bare number has to be whole.
    IntOrQuantity,
    Time,
    MicroTime,
    Base64,
}
