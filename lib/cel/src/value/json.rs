//! Values as JSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use stile_values::{Builder, Doc, MAX_DEPTH};

use super::{Fault, Map, Value, as_text, fault};

impl Value<'_> {
    /// As protobuf writes it: bytes in base64, and times and durations as strings. The keys of maps are sorted.
    pub fn to_doc(&self) -> Result<Doc, Fault> {
        let mut out = Builder::with_capacity(256);
        self.write(&mut out, MAX_DEPTH).map(|()| out.finish())
    }

    fn write(&self, out: &mut Builder, depth_left: usize) -> Result<(), Fault> {
        let below = || depth_left.checked_sub(1).ok_or_else(|| fault(format!("a value nests deeper than {MAX_DEPTH}")));
        match self {
            Self::Null => out.null(),
            Self::Bool(truth) => out.bool(*truth),
            Self::Int(_) | Self::Uint(_) => out.number(&as_text(self)?),
            Self::Double(number) if number.is_finite() => out.number(&number.to_string()),
            Self::String(text) => out.string(text),
            Self::Bytes(bytes) => out.string(&BASE64_STANDARD.encode(bytes)),
            Self::Duration(_) | Self::Timestamp(_) => out.string(&as_text(self)?),
            Self::Optional(Some(inner)) => inner.write(out, below()?)?,
            Self::List(list) => out.list(|out| list.items().try_for_each(|item| item.write(out, below()?)))?,
            Self::Map(map) => write_map(map, out, below()?)?,
            Self::Object(object) => write_map(&object.1, out, below()?)?,
            _ => return Err(fault(format!("this {} cannot be written as JSON", self.type_name()))),
        }
        Ok(())
    }

    /// That each initialiser inside this one is named for its place, as `Object.spec` is for the field `spec`.
    pub fn check_type_names(&self) -> Result<(), Fault> {
        if let Self::Object(object) = self { self.check_named(&object.0) } else { Ok(()) }
    }

    fn check_named(&self, expected: &str) -> Result<(), Fault> {
        match self {
            Self::Object(object) if *object.0 != *expected => Err(fault(format!(
                "type mismatch: unexpected type name {:?}, expected {expected:?}, which matches field name path from \
                 root Object type",
                &*object.0
            ))),
            Self::Object(object) => (object.1.entries())
                .try_for_each(|(name, value)| value.check_named(&format!("{expected}.{}", as_text(&name)?))),
            Self::List(list) => list.items().try_for_each(|item| item.check_named(expected)),
            _ => Ok(()),
        }
    }
}

fn write_map(map: &Map<'_>, out: &mut Builder, depth_left: usize) -> Result<(), Fault> {
    let mut entries: Vec<_> = map.entries().collect();
    entries.sort_by(|(a, _), (b, _)| a.as_str().cmp(&b.as_str()));
    out.map(|out| {
        entries.iter().try_for_each(|(key, value)| {
            let key = key.as_str().ok_or_else(|| fault("a map whose keys are no strings cannot be written as JSON"))?;
            value.write(out.key(key), depth_left)
        })
    })
}
