//! What a policy found, in the terms that every report shares.

use std::fmt;

use stile_exemption::Waiver;
use stile_pipeline::{Decision, Effect};
use stile_values::pointer;

/// A violation, or the error of a policy.
pub struct Finding<'a> {
    pub policy: &'a str,
    /// None for an error.
    pub rule: Option<&'a str>,
    pub path: Option<&'a str>,
    pub message: &'a str,
    pub effect: Effect,
    pub exemption: Option<&'a Waiver>,
}

impl Finding<'_> {
    pub fn all(decision: &Decision) -> impl Iterator<Item = Finding<'_>> {
        let violations = decision.violations.iter().map(|violation| Finding {
            policy: &violation.policy,
            rule: Some(&violation.rule),
            path: violation.path.as_deref(),
            message: &violation.message,
            effect: violation.effect,
            exemption: violation.exemption.as_deref(),
        });
        violations.chain(decision.errors.iter().map(|error| Finding {
            policy: &error.policy,
            rule: None,
            path: None,
            message: &error.message,
            effect: error.effect,
            exemption: error.exemption.as_deref(),
        }))
    }

    /// `policy/rule`, or the policy alone for an error.
    pub fn id(&self) -> String {
        self.rule.map_or_else(|| self.policy.to_owned(), |rule| format!("{}/{rule}", self.policy))
    }

    /// The field, if there is one, the message, and any Exemption.
    pub fn detail(&self) -> String {
        let detail = match (self.rule, self.path.filter(|path| !path.is_empty())) {
            (None, _) => format!("the policy failed: {}", self.message),
            (_, Some(path)) => format!("{}: {}", pointer::field_path(path), self.message),
            (_, None) => self.message.to_owned(),
        };
        let Some(Waiver { name, owner, expires, is_unverified, .. }) = self.exemption else { return detail };
        let doubt = if *is_unverified { ", by an unverified grant" } else { "" };
        format!("{detail} (Exemption {name}, owner {owner}, expires {expires}{doubt})")
    }
}

/// An entry of a baseline whose violation is gone.
pub struct Fixed {
    /// The baseline.
    pub file: String,
    pub line: usize,
    pub text: String,
}

impl fmt::Display for Fixed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.text)
    }
}
