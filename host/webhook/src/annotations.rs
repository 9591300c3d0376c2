//! The audit annotations that policies add, under keys that the API server takes.

use std::collections::BTreeMap;

use stile_pipeline::{AuditAnnotation, Decision};

/// Of the part of a qualified name after the slash. The API server puts the webhook's name before that.
const KEY_BYTES: usize = 63;
/// As for a ValidatingAdmissionPolicy.
const VALUE_BYTES: usize = 10 << 10;
const TOTAL_BYTES: usize = 64 << 10;
/// Counts those that did not fit. The keys of policies all have an underscore or end in a hash.
const OMITTED: &str = "omitted";

pub(crate) fn of_policies(decision: &Decision) -> Vec<(String, String)> {
    let mut values = BTreeMap::<(bool, String), Vec<&str>>::new();
    for annotation in &decision.annotations {
        // A team's come last, so that they cannot crowd out the cluster's.
        values.entry((annotation.policy.contains('/'), key(annotation))).or_default().push(&annotation.value);
    }
    let (all, mut room) = (values.len(), TOTAL_BYTES);
    let fitting = values.into_iter().filter_map(|((_, key), values)| {
        let mut value = values.join(", ");
        value.truncate(value.floor_char_boundary(VALUE_BYTES));
        room = room.checked_sub(key.len() + value.len())?;
        Some((key, value))
    });
    let mut kept: Vec<_> = fitting.collect();
    if kept.len() < all {
        kept.push((OMITTED.into(), (all - kept.len()).to_string()));
    }
    kept
}

/// `POLICY_KEY`, or for a team's `NAMESPACE__POLICY_KEY`. A name has no underscore, and no key starts with one.
fn key(AuditAnnotation { policy, key, .. }: &AuditAnnotation) -> String {
    let whole = format!("{}_{key}", policy.replace('/', "__"));
    if whole.len() <= KEY_BYTES {
        return whole;
    }
    // FNV-1a, which stays the same from one release to the next.
    let hash = whole
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{}-{hash:016x}", &whole[..whole.floor_char_boundary(KEY_BYTES - 17)])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(all: &[(&str, &str, &str)]) -> Vec<(String, String)> {
        let annotation = |&(policy, key, value): &(&str, &str, &str)| AuditAnnotation {
            policy: policy.into(),
            key: key.into(),
            value: value.into(),
        };
        of_policies(&Decision { annotations: all.iter().map(annotation).collect(), ..Decision::default() })
    }

    #[test]
    fn keys_are_short_and_tell_policies_apart() {
        let long = "p".repeat(70);
        let found =
            written(&[("a/b", "c", "1"), ("a", "b_c", "2"), ("a", "b_c", "3"), (&long, "x", ""), (&long, "y", "")]);
        assert_eq!(found[0], ("a_b_c".into(), "2, 3".into()));
        assert_eq!([found[1].0.len(), found[2].0.len()], [KEY_BYTES; 2]);
        assert_eq!(found[3], ("a__b_c".into(), "1".into()));
    }

    #[test]
    fn what_does_not_fit_is_counted() {
        let value = "é".repeat(VALUE_BYTES);
        let found = written(&["a/team", "b", "c", "d", "e", "f", "g"].map(|policy| (policy, "key", &*value)));
        assert_eq!((&*found[0].0, found[0].1.len()), ("b_key", VALUE_BYTES));
        assert_eq!(found[6..], [(OMITTED.into(), "1".into())]);
    }
}
