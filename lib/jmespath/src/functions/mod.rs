//! JMESPath's functions, and Kyverno's.

mod arithmetic;
mod collections;
mod encodings;
mod function;
mod layout;
mod random;
mod regex;
mod semver;
mod standard;
mod strings;
mod time;
mod url;
mod x509;
pub mod yaml;

pub use self::function::{Call, Function};

const ALL: [&[Function]; 11] = [
    standard::FUNCTIONS,
    strings::FUNCTIONS,
    collections::FUNCTIONS,
    regex::FUNCTIONS,
    arithmetic::FUNCTIONS,
    time::FUNCTIONS,
    encodings::FUNCTIONS,
    semver::FUNCTIONS,
    random::FUNCTIONS,
    url::FUNCTIONS,
    x509::FUNCTIONS,
];

pub fn find(name: &str) -> Option<&'static Function> {
    ALL.into_iter().flatten().find(|function| function.name == name)
}
