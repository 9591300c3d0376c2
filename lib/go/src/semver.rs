//! A semantic version, and its order of precedence.

// The fields are in the order of precedence.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Semver {
    pub numbers: [u64; 3],
    is_release: bool,
    prerelease: Vec<Identifier>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(String),
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| is_digits(text) && (text == "0" || !text.starts_with('0')))
}

fn identifier(text: &str) -> Option<Identifier> {
    if is_digits(text) {
        number(text).map(Identifier::Number)
    } else {
        is_word(text).then(|| Identifier::Word(text.into()))
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

impl Semver {
    /// If `is_lenient`, it may have a `v`, leading zeros, and no minor or patch number.
    pub fn parse(text: &str, is_lenient: bool) -> Option<Self> {
        let text = text.strip_prefix('v').filter(|_| is_lenient).unwrap_or(text);
        let (version, build) = text.split_once('+').unwrap_or((text, "none"));
        let (core, prerelease) = version.split_once('-').map_or((version, None), |(core, rest)| (core, Some(rest)));
        let part = |part: &str| if is_lenient && is_digits(part) { part.parse().ok() } else { number(part) };
        let mut numbers: Vec<u64> = core.split('.').map(part).collect::<Option<_>>()?;
        if is_lenient && core == text && numbers.len() < 3 {
            numbers.resize(3, 0);
        }
        build.split('.').all(is_word).then_some(Self {
            numbers: numbers.try_into().ok()?,
            is_release: prerelease.is_none(),
            prerelease: prerelease.iter().flat_map(|text| text.split('.')).map(identifier).collect::<Option<_>>()?,
        })
    }
}
