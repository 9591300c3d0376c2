//! Calls to Kyverno's CEL libraries. Each function here takes the rest of an expression, from a name on.

use stile_object::kinds;

use super::context::capability;

/// How each use of something that Kubernetes' CEL lacks starts, with spaces between.
const USES: &str = "resource. globalContext. exceptions. image( isImage( parseImageReference( parseServiceAccount( \
                    user.parseServiceAccount( md5( sha1( sha256( hash. json. yaml. x509. random( random. time. math. \
                    base64. regex. gzip. listObjToMap( transform.";

/// What is refused: a library's variable, its functions, and why.
const REFUSED: [(&str, &[&str], &str); 2] = [
    ("http", &["Get", "Post", "Client"], "a policy cannot call a URL"),
    ("generator", &["Apply"], "only a GeneratingPolicy generates objects"),
];

pub fn is_use(rest: &str) -> bool {
    USES.split(' ').any(|start| rest.starts_with(start)) || reads_image(rest)
}

pub fn reads_image(rest: &str) -> bool {
    rest.starts_with("getImageData(") || arguments(rest, "image", &["GetMetadata"]).is_some()
}

pub fn is_post(rest: &str) -> bool {
    arguments(rest, "resource", &["Post"]).is_some()
}

/// Why a call cannot run. `names_kinds` tells whether the policy calls `ToGVR` with literals.
pub fn refusal(rest: &str, names_kinds: impl Fn() -> bool) -> Option<String> {
    if let Some((name, _, why)) = REFUSED.iter().find(|(name, calls, _)| arguments(rest, name, calls).is_some()) {
        let call = rest.split('(').next().unwrap_or(name);
        return Some(format!("{call} of Kyverno's CEL library {name} is not supported: {why}"));
    }
    let problem = match arguments(rest, "resource", &["Get", "List", "Post", "ToGVR"])?[..] {
        ["authorization.k8s.io/v1", "subjectaccessreviews", ..] if is_post(rest) => return None,
        _ if is_post(rest) => "resource.Post is supported for subjectaccessreviews alone",
        [_, resource, ..] if resource.contains('/') => "Kyverno's CEL library resource cannot read a subresource here",
        [_, _, ..] => return None,
        [] if arguments(rest, "resource", &["ToGVR"]).is_none() && names_kinds() => return None,
        _ => "write the apiVersion and the resource as plain strings, so that it is known which kind to let it look up",
    };
    Some(problem.into())
}

/// The entry of `capabilities.lookup` that a call needs.
pub fn lookup(rest: &str) -> Option<String> {
    match arguments(rest, "resource", &["Get", "List"]).as_deref() {
        Some([api_version, resource, ..]) => Some(capability(kinds::split_api_version(api_version).0, resource)),
        _ => kind_named(rest),
    }
}

/// The kind in a call of `ToGVR`.
pub fn kind_named(rest: &str) -> Option<String> {
    let [api_version, kind] = arguments(rest, "resource", &["ToGVR"])?[..] else { return None };
    Some(qualified(kinds::split_api_version(api_version).0, kind))
}

/// The name in a call of `globalContext.Get`, which is None unless it is a literal.
pub fn global_entry(rest: &str) -> Option<Option<&str>> {
    Some(arguments(rest, "globalContext", &["Get"])?.first().copied())
}

fn qualified(group: &str, name: &str) -> String {
    format!("{}/{name}", if group.is_empty() { "core" } else { group })
}

/// If it is a call of one of these functions, its arguments up to the first that is no plain string.
fn arguments<'e>(rest: &'e str, library: &str, functions: &[&str]) -> Option<Vec<&'e str>> {
    let (name, mut rest) = rest.strip_prefix(library)?.trim_start().strip_prefix('.')?.split_once('(')?;
    // Later versions of Kyverno start the names with a small letter.
    functions.iter().find(|function| function.eq_ignore_ascii_case(name.trim()))?;
    let mut literals = Vec::new();
    while let Some((literal, after)) = literal(rest) {
        literals.push(literal);
        let Some(next) = after.strip_prefix(',') else { break };
        rest = next;
    }
    Some(literals)
}

/// A string that is a whole argument, and what follows it.
fn literal(text: &str) -> Option<(&str, &str)> {
    let quoted = |quote: char| text.trim_start().strip_prefix(quote)?.split_once(quote);
    let (literal, after) = quoted('"').or_else(|| quoted('\''))?;
    let after = after.trim_start();
    (after.starts_with([',', ')']) && !literal.contains('\\')).then_some((literal, after))
}
