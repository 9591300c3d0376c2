//! Runs one rule of a Kyverno ClusterPolicy or Policy.

use stile_kyverno::Rule;
use stile_kyverno::pod_security::RULES as CONTROLS;
use stile_policy::prelude::*;

const OWN_RULES: [(&str, &str); 4] = [
    ("pattern", "The object fits `pattern`, or one of `anyPattern`"),
    ("deny", "The conditions of `deny` do not hold"),
    ("signature", "Each image has the signatures and attestations that `verifyImages` asks for"),
    ("digest", "Each image that `verifyImages` names has a digest"),
];

const RULES: [(&str, &str); OWN_RULES.len() + CONTROLS.len()] = {
    let mut all = [("", ""); OWN_RULES.len() + CONTROLS.len()];
    let (own, controls) = all.split_at_mut(OWN_RULES.len());
    own.copy_from_slice(&OWN_RULES);
    controls.copy_from_slice(&CONTROLS);
    all
};

fn check_settings(rule: &Rule) -> Result {
    rule.check().map_err(Error::new)
}

fn hooks_in_use(rule: &Rule) -> Vec<&'static str> {
    if rule.writes() {
        return vec!["reconcile"];
    }
    if rule.pins_digests() {
        return vec!["mutate", "validate"];
    }
    vec![if rule.mutates() { "mutate" } else { "validate" }]
}

fn mutate(rule: &Rule, review: &Review) -> Result {
    if rule.mutates() { rule.run(review) } else { rule.pin_digests(review) }
}

fn validate(rule: &Rule, review: &Review) -> Result {
    if rule.mutates() || rule.writes() { Ok(()) } else { rule.run(review) }
}

fn reconcile(rule: &Rule, review: &Review) -> Result<Writes> {
    if rule.writes() { rule.reconcile(review) } else { Ok(Writes::default()) }
}

policy! {
    settings: Rule,
    capabilities: ["lookup:*", "write:*", "authorizer", "imageSignatures:optional", "imageMetadata"],
    rules: RULES,
    check_settings: check_settings,
    hooks_in_use: hooks_in_use,
    mutate: mutate,
    validate: validate,
    reconcile: reconcile,
}
