//! As much of DER as a certificate needs. Nothing here verifies a signature.

use base64::Engine;

use crate::functions::encodings::BASE64;
use crate::value::Value;

pub const BOOLEAN: u8 = 1;
pub const INTEGER: u8 = 2;
pub const BITS: u8 = 3;
pub const OCTETS: u8 = 4;
pub const OID: u8 = 6;
pub const SEQUENCE: u8 = 0x30;

#[derive(Clone, Copy, Default)]
pub struct Element<'d> {
    pub tag: u8,
    pub content: &'d [u8],
    /// With the tag and the length.
    pub raw: &'d [u8],
}

impl<'d> Element<'d> {
    /// The element that `bytes` start with.
    pub fn read(bytes: &'d [u8]) -> Option<Self> {
        let (&[tag, first], rest) = bytes.split_first_chunk()?;
        let (length, rest) = match first {
            0..=0x7f => (usize::from(first), rest),
            0x81..=0x83 => {
                let (digits, rest) = rest.split_at_checked(usize::from(first & 3))?;
                (digits.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)), rest)
            }
            _ => return None,
        };
        Some(Self { tag, content: rest.get(..length)?, raw: &bytes[..bytes.len() - rest.len() + length] })
    }

    pub fn children(self) -> Option<Vec<Self>> {
        let (mut rest, mut found) = (self.content, Vec::new());
        while !rest.is_empty() {
            let child = Self::read(rest)?;
            rest = &rest[child.raw.len()..];
            found.push(child);
        }
        Some(found)
    }

    pub fn child(self, tag: u8) -> Option<Self> {
        self.children()?.into_iter().find(|child| child.tag == tag)
    }

    pub fn tagged(self, tag: u8) -> Option<&'d [u8]> {
        (self.tag == tag).then_some(self.content)
    }

    pub fn bits(self) -> Option<&'d [u8]> {
        self.tagged(BITS)?.get(1..)
    }

    pub fn oid(self) -> Option<Vec<u64>> {
        let mut arcs = Vec::new();
        for digits in self.tagged(OID)?.split_inclusive(|byte| *byte < 0x80) {
            let arc = digits.iter().try_fold(0_u64, |sum, byte| Some(sum.checked_mul(128)? | u64::from(byte & 127)))?;
            if arcs.is_empty() {
                let first = (arc / 40).min(2);
                arcs.extend([first, arc - first * 40]);
            } else {
                arcs.push(arc);
            }
        }
        Some(arcs)
    }

    /// An unsigned integer of up to 32,768 bits, in decimal.
    pub fn decimal(self) -> Option<String> {
        let mut groups = vec![0_u64];
        for byte in Some(self.content).filter(|bytes| bytes.len() <= 4097)? {
            let mut carry = u64::from(*byte);
            for group in &mut groups {
                carry += *group << 8;
                (*group, carry) = (carry % 1_000_000_000, carry / 1_000_000_000);
            }
            groups.extend((carry > 0).then_some(carry));
        }
        let first = groups.pop()?.to_string();
        Some(groups.iter().rev().fold(first, |text, group| text + &format!("{group:09}")))
    }

    pub fn number(self) -> Option<f64> {
        self.decimal()?.parse().ok()
    }

    pub fn text<'a>(self) -> Value<'a> {
        Value::from(match self.tag {
            // A T61String, which Go reads as Latin-1, and a BMPString.
            20 => self.content.iter().map(|byte| char::from(*byte)).collect(),
            30 => {
                let units = self.content.as_chunks().0.iter().map(|pair| u16::from_be_bytes(*pair));
                String::from_utf16_lossy(&units.collect::<Vec<_>>())
            }
            _ => String::from_utf8_lossy(self.content).into_owned(),
        })
    }
}

// The rest write values as Go's JSON encoder does.

pub fn bytes<'a>(bytes: &[u8]) -> Value<'a> {
    BASE64.encode(bytes).into()
}

pub fn arcs<'a>(oid: &[u64]) -> Value<'a> {
    Value::list(oid.iter().map(|arc| Value::Number(*arc as f64)))
}

pub fn dotted<'a>(oid: &[u64]) -> Value<'a> {
    oid.iter().map(u64::to_string).collect::<Vec<_>>().join(".").into()
}

pub fn list_or_null<'a>(items: impl IntoIterator<Item = Value<'a>>) -> Value<'a> {
    Some(Value::list(items)).filter(Value::is_truthy).unwrap_or_default()
}
