//! ImageValidatingPolicy and NamespacedImageValidatingPolicy.

mod attestor;

use serde_json::{Map, Value, json};
use stile_api::Invalid;
use stile_values::Node;

use super::images::{AFTER_MUTATIONS, NO_NOTARY, OWN_LOGINS, ever_enforces, without_pinning};
use super::validating::{self, RULES};
use super::{autogen, expressions, given, policy_name, read};
use crate::resource::{only_fields, resource, text};
use crate::{Converted, cel, rules};

const FIELDS: [&str; 6] =
    ["attestations", "attestors", "credentials", "images", "matchImageReferences", "validationConfigurations"];
const OPTIONS: [&str; 3] = ["mutateDigest", "verifyDigest", "required"];
const CHECKS: [&str; 2] = ["verifyImageSignatures", "verifyAttestationSignatures"];

pub fn convert(policy: Node<'_>) -> Result<Converted, Invalid> {
    only_fields(policy, "/spec", &[&FIELDS[..], &validating::FIELDS].concat())?;
    only_fields(policy, "/spec/validationConfigurations", &OPTIONS)?;
    let mut settings = validating::settings(policy)?;
    let images = images(policy)?;
    let verifies = cel::references_in(&settings).any(|rest| CHECKS.iter().any(|name| rest.starts_with(name)));
    if images["required"] == true && !verifies {
        let problem = "required in a policy that verifies nothing relies on other policies, which is not supported; \
                       verify the images here, or set required to false";
        return Err(Invalid::new("/spec/validationConfigurations/required", problem));
    }
    settings["kyverno"] = json!({"images": images});
    let mut converted = Converted::default();
    converted.losses.extend(given(policy, "/spec/credentials").map(|_| OWN_LOGINS.to_owned()));
    let mut add = |part: &str, rules: &[rules::Rule], settings: Value| -> Result<(), Invalid> {
        let mut spec = validating::spec(policy, rules, settings)?;
        if !ever_enforces(&spec) {
            without_pinning(&mut spec["settings"]["kyverno"]["images"]);
        }
        if spec["settings"]["kyverno"]["images"]["mutateDigest"] == true {
            spec["order"] = AFTER_MUTATIONS.into();
            spec["capabilities"]["imageMetadata"] = true.into();
        }
        if verifies {
            spec["capabilities"]["imageSignatures"] = true.into();
        }
        converted.resources.push(resource("ClusterWasmPolicy", &policy_name(policy, part), policy, spec));
        Ok(())
    };
    add("", &rules::read(policy, RULES)?, settings.clone())?;
    for family in autogen::families(&validating::controllers(policy)?) {
        add(&family.rule_name(""), &validating::rules_for(policy, &family)?, family.rewrite(&settings))?;
    }
    Ok(converted)
}

/// The setting `kyverno.images`.
fn images(policy: Node<'_>) -> Result<Value, Invalid> {
    let each = |list: &'static str| {
        (0..policy.at(list).unwrap_or(Node::NULL).items().count()).map(move |at| format!("{list}/{at}"))
    };
    let attestor = |path: String| {
        if given(policy, &format!("{path}/notary")).is_some() {
            return Err(Invalid::new(format!("{path}/notary"), NO_NOTARY));
        }
        only_fields(policy, &path, &["name", "cosign"])?;
        let expression = attestor::signers(policy, &format!("{path}/cosign"))?;
        Ok(json!({"name": text(policy, &format!("{path}/name")), "expression": expression}))
    };
    let attestors = each("/spec/attestors").map(attestor).collect::<Result<Vec<_>, _>>()?;
    let attestation = |path: String| match text(policy, &format!("{path}/intoto/type")) {
        "" => {
            Err(Invalid::new(path, "only an intoto attestation is supported, and not a referrer, which Notary signs"))
        }
        written => Ok((text(policy, &format!("{path}/name")).to_owned(), Value::from(predicate_type(written)))),
    };
    let mut images = json!({
        "extractors": expressions::read_list(policy, "/spec/images")?,
        "attestors": attestors,
        "attestations": each("/spec/attestations").map(attestation).collect::<Result<Map<_, _>, _>>()?,
    });
    let reference = |path: String| match ["glob", "expression"].map(|field| text(policy, &format!("{path}/{field}"))) {
        ["", ""] => Err(Invalid::new(path, "give a glob or an expression")),
        // The line break ends any comment.
        ["", expression] => Ok(format!("({expression}\n)")),
        [glob, _] => Ok(format!("ref.matches({})", cel::string(&as_regex(glob)))),
    };
    let references = each("/spec/matchImageReferences").map(reference).collect::<Result<Vec<_>, _>>()?;
    if !references.is_empty() {
        images["match"] = references.join(" || ").into();
    }
    for option in OPTIONS {
        images[option] =
            (read::<Option<bool>>(policy, &format!("/spec/validationConfigurations/{option}"))? != Some(false)).into();
    }
    Ok(images)
}

/// cosign has short names for some.
fn predicate_type(written: &str) -> &str {
    match written {
        "custom" => "https://cosign.sigstore.dev/attestation/v1",
        "cyclonedx" => "https://cyclonedx.org/bom",
        "link" => "https://in-toto.io/Link/v1",
        "openvex" => "https://openvex.dev/ns",
        "slsaprovenance" | "slsaprovenance02" => "https://slsa.dev/provenance/v0.2",
        "slsaprovenance1" => "https://slsa.dev/provenance/v1",
        "spdx" | "spdxjson" => "https://spdx.dev/Document",
        "vuln" => "https://cosign.sigstore.dev/attestation/vuln/v1",
        _ => written,
    }
}

/// A glob has `*`, `?`, `[a-z]`, `[!a-z]` and `{a,b}`, and its `*` also matches a slash.
fn as_regex(glob: &str) -> String {
    let (mut regex, mut letters, mut depth) = (String::from("^(?:"), glob.chars(), 0_usize);
    let escape =
        |letter: char| if r"\.+*?()|[]{}^$".contains(letter) { format!("\\{letter}") } else { letter.to_string() };
    while let Some(letter) = letters.next() {
        regex += &match letter {
            '*' => ".*".into(),
            '?' => ".".into(),
            '\\' => letters.next().map(escape).unwrap_or_default(),
            '[' => {
                let class: String = letters.by_ref().take_while(|letter| *letter != ']').collect();
                let (negation, members) = class.strip_prefix('!').map_or(("", &*class), |members| ("^", members));
                format!("[{negation}{}]", members.chars().map(escape).collect::<String>())
            }
            '{' => {
                depth += 1;
                "(?:".into()
            }
            '}' if depth > 0 => {
                depth -= 1;
                ")".into()
            }
            ',' if depth > 0 => "|".into(),
            _ => escape(letter),
        };
    }
    regex + ")$"
}
