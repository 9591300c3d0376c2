//! What Kyverno adds to Kubernetes' CEL: its own libraries, and more of cel-go's extensions.

mod image;
mod math;
mod text;

use super::{Body, Signatures};
use crate::input::Inputs;
use crate::value::Value::{self, Duration, List, String as Str};
use crate::value::{FIRST_SECOND, Fault, Outcome, SECOND, fault, timestamp};

pub const LIBRARIES: [(Signatures, Body); 5] = [
    (image::SIGNATURES, Body::Pure(image::call)),
    (math::SIGNATURES, Body::Pure(math::call)),
    (text::SIGNATURES, Body::Pure(text::call)),
    (SIGNATURES, Body::Pure(call)),
    (OF_INPUTS, Body::Asking(of_inputs)),
];

const SIGNATURES: Signatures = &[
    ("parseServiceAccount user.parseServiceAccount time.toCron", 1..=1),
    ("time.truncate", 2..=2),
    ("listObjToMap transform.listObjToMap", 4..=4),
];

const OF_INPUTS: Signatures = &[
    ("$exceptions time.now", 0..=0),
    ("random random.random", 0..=1),
    ("md5 sha1 sha256 hash.md5 hash.sha1 hash.sha256 yaml.parse x509.decode", 1..=1),
    ("globalContext.Get globalContext.get", 1..=2),
    ("generator.Apply generator.apply", 1..=2),
    ("$images image.GetMetadata image.getMetadata getImageData", 1..=1),
    ("verifyImageSignatures extractPayload", 2..=2),
    ("verifyAttestationSignatures", 3..=3),
    ("resource.ToGVR resource.toGVR", 2..=2),
    ("resource.List resource.list", 1..=4),
    ("resource.Get resource.get", 2..=4),
    ("resource.Post resource.post", 3..=4),
];

fn of_inputs<'a>(name: &str, arguments: &[Value<'a>], inputs: &dyn Inputs<'a>) -> Outcome<'a> {
    let outcome = inputs.kyverno(name, arguments)?;
    if name == "time.now" { super::time::call("timestamp", &[outcome]) } else { Ok(outcome) }
}

fn call<'a>(name: &str, arguments: &[Value<'a>]) -> Outcome<'a> {
    Ok(match (name.rsplit('.').next().unwrap_or(name), arguments) {
        ("parseServiceAccount", [Str(user)]) => {
            let account = user.strip_prefix("system:serviceaccount:").and_then(|account| account.split_once(':'));
            let (namespace, name) = account.unwrap_or_default();
            Value::object("user.ServiceAccount", [("Name", Value::text(name)), ("Namespace", Value::text(namespace))])
        }
        ("toCron", [Value::Timestamp(time)]) => {
            let (_, time) = time.as_written();
            let weekday = time.weekday().to_sunday_zero_offset();
            Value::text(format!("{} {} {} {} {weekday}", time.minute(), time.hour(), time.day(), time.month()))
        }
        ("truncate", [Value::Timestamp(time), Duration(step)]) => {
            let since_start = time.nanos() - i128::from(FIRST_SECOND) * i128::from(SECOND);
            timestamp(time.plus(-since_start.rem_euclid((*step).max(1).into())))?
        }
        ("listObjToMap", [List(keys), List(values), key @ Str(_), value @ Str(_)]) => {
            if keys.size() != values.size() {
                return Err(fault("listObjToMap must take lists of equal length"));
            }
            let mut entries = std::collections::BTreeMap::new();
            for pair in keys.items().zip(values.items()) {
                let (Value::Map(with_key), Value::Map(with_value)) = pair else { return Err(Fault::NoOverload) };
                let Some(Str(key)) = with_key.get(key) else {
                    return Err(fault("listObjToMap found no string for a key"));
                };
                entries.insert((*key).to_owned(), with_value.get(value).unwrap_or(Value::Null));
            }
            Value::map(entries.into_iter().map(|(key, value)| (Value::text(key), value)).collect())
        }
        _ => return Err(Fault::NoOverload),
    })
}
