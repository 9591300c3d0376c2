//! Image references, as go-containerregistry reads them. It is more lenient than a container runtime, and calls
//! Docker Hub `index.docker.io`.

use crate::library::Signatures;
use crate::value::{Fault, Outcome, Value, fault};

pub const SIGNATURES: Signatures = &[
    ("image parseImageReference isImage", 1..=1),
    (".containsDigest .registry .repository .identifier .tag .digest", 0..=0),
];

const TYPE: &str = "kyverno.image";
const DOCKER_HUB: &str = "index.docker.io";

pub fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    match (name, arguments) {
        ("isImage", [Value::String(text)]) => Ok(Value::Bool(parse(text).is_some())),
        ("image" | "parseImageReference", [Value::String(text)]) => {
            parse(text).ok_or_else(|| fault(format!("could not parse reference: {}", &**text)))
        }
        ("containsDigest", [image]) if image.type_name() == TYPE => {
            Ok(Value::Bool(image.field("digest") != Some(Value::text(""))))
        }
        (_, [Value::Object(image)]) if *image.0 == *TYPE => image.1.get(&Value::text(name)).ok_or(Fault::NoOverload),
        _ => Err(Fault::NoOverload),
    }
}

fn parse<'a>(text: &str) -> Option<Value<'a>> {
    let (name, digest) = text.split_once('@').map_or((text, None), |(name, digest)| (name, Some(digest)));
    let (name, tag) = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, "latest"));
    let is_host = |first: &str| first == "localhost" || first.contains(['.', ':']);
    let (registry, repository) = name.split_once('/').filter(|(first, _)| is_host(first)).unwrap_or((DOCKER_HUB, name));
    let is_of = |text: &str, class: fn(&u8) -> bool, marks: &[u8]| {
        text.bytes().all(|byte| class(&byte) || byte.is_ascii_digit() || marks.contains(&byte))
    };
    let is_hash = |hex: &str| hex.len() == 64 && is_of(hex, |byte| (b'a'..=b'f').contains(byte), b"");
    let is_valid = is_of(registry, u8::is_ascii_alphabetic, b"._-:[]")
        && (2..=255).contains(&repository.len())
        && is_of(repository, u8::is_ascii_lowercase, b"._-/")
        && (1..=128).contains(&tag.len())
        && is_of(tag, u8::is_ascii_alphabetic, b"._-")
        && digest.is_none_or(|digest| digest.strip_prefix("sha256:").is_some_and(is_hash));
    let registry = if registry == "docker.io" { DOCKER_HUB } else { registry };
    let library = if registry == DOCKER_HUB && !repository.contains('/') { "library/" } else { "" };
    let fields = [
        ("registry", registry),
        ("repository", &[library, repository].concat()),
        ("identifier", digest.unwrap_or(tag)),
        ("tag", if digest.is_some() { "" } else { tag }),
        ("digest", digest.unwrap_or_default()),
    ];
    is_valid.then(|| Value::object(TYPE, fields.map(|(field, text)| (field, Value::text(text)))))
}
