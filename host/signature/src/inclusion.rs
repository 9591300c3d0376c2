//! Proof that an entry is in a log's Merkle tree (RFC 9162, 2.1.3.2).

use serde_json::Value;

use crate::encoding::{bytes, items, number, sha256, unbase64};
use crate::key::PublicKey;

const LEAF_PREFIX: u8 = 0;
const NODE_PREFIX: u8 = 1;
const KEY_HINT_BYTES: usize = 4;
/// Witnesses sign a checkpoint too.
const MAX_SIGNATURES: usize = 64;

/// Whether the proof leads from `entry` to its root, and `log` signed that root if there is a checkpoint.
pub fn holds(proof: &Value, entry: &[u8], log_id: &[u8], log: &PublicKey) -> bool {
    let (Some(index), Some(size)) = (number(&proof["logIndex"]), number(&proof["treeSize"])) else { return false };
    let Some(root) = root(entry, index, size, items(&proof["hashes"])) else { return false };
    let checkpoint = proof["checkpoint"]["envelope"].as_str();
    bytes(&proof["rootHash"]).as_ref() == Some(&root)
        && checkpoint.is_none_or(|note| signs(note, size, root, log_id, log))
}

fn root(entry: &[u8], mut index: u64, size: u64, path: &[Value]) -> Option<Vec<u8>> {
    let hash = |prefix: u8, left: &[u8], right: &[u8]| sha256(&[&[prefix], left, right].concat()).as_ref().to_vec();
    let mut last = size.checked_sub(1).filter(|last| index <= *last)?;
    let (mut node, mut path) = (hash(LEAF_PREFIX, entry, &[]), path.iter());
    while last > 0 {
        if index % 2 == 1 {
            node = hash(NODE_PREFIX, &bytes(path.next()?)?, &node);
        } else if index < last {
            node = hash(NODE_PREFIX, &node, &bytes(path.next()?)?);
        }
        (index, last) = (index / 2, last / 2);
    }
    path.next().is_none().then_some(node)
}

/// A checkpoint is the log's name, size and root, a blank line, and signatures that start with a key hint.
fn signs(note: &str, size: u64, root: Vec<u8>, log_id: &[u8], log: &PublicKey) -> bool {
    let Some((text, signatures)) = note.split_once("\n\n") else { return false };
    let (mut lines, signed) = (text.lines().skip(1), format!("{text}\n"));
    let mut signatures = signatures.lines().take(MAX_SIGNATURES).filter_map(|line| unbase64(line.rsplit(' ').next()?));
    let Some(hint) = log_id.get(..KEY_HINT_BYTES) else { return false };
    let by_log =
        |hinted: Vec<u8>| hinted.strip_prefix(hint).is_some_and(|signature| log.verifies(signed.as_bytes(), signature));
    lines.next() == Some(&size.to_string()) && lines.next().and_then(unbase64) == Some(root) && signatures.any(by_log)
}

#[cfg(test)]
mod tests {
    use rcgen::{KeyPair, SigningKey};
    use serde_json::json;

    use super::*;
    use crate::tests::base64;

    #[test]
    fn a_proof_binds_the_entry_its_place_and_the_log() {
        let [key, other] = [(); 2].map(|()| KeyPair::generate().unwrap());
        let [log, other] = [&key, &other].map(|key| PublicKey::from_pem(&key.public_key_pem()).unwrap());
        let root = base64(sha256(&[&[1], &[7; 32][..], sha256(b"\0entry").as_ref()].concat()));
        let text = format!("log\n3\n{root}\n");
        let signature = base64([&log.id.as_ref()[..KEY_HINT_BYTES], &key.sign(text.as_bytes()).unwrap()].concat());
        let mut proof = json!({
            "logIndex": "2", "treeSize": "3", "rootHash": root, "hashes": [base64([7; 32])],
            "checkpoint": {"envelope": format!("{text}\n— log {signature}\n")},
        });
        assert!(holds(&proof, b"entry", log.id.as_ref(), &log));
        assert!(!holds(&proof, b"other", log.id.as_ref(), &log));
        assert!(!holds(&proof, b"entry", log.id.as_ref(), &other));
        proof["logIndex"] = "1".into();
        assert!(!holds(&proof, b"entry", log.id.as_ref(), &log));
    }
}
