//! `semver_compare`, whose ranges look like `>=1.2.0 <2.0.0 || 3.x`.

use stile_go::Semver;

use super::function::{Function, STRING, function};

pub const FUNCTIONS: &[Function] = &[function("semver_compare", &[STRING, STRING], |call| {
    // Kyverno takes what is no version, such as `latest` or `v1.2.3`, for 0.0.0.
    let version = Semver::parse(call.str(0), false).or_else(|| Semver::parse("0.0.0", false));
    let found = version.and_then(|version| is_within(&version, call.str(1)));
    Ok(found.ok_or("the second argument is not a range such as >=1.2.0 <2.0.0")?.into())
})];

fn is_within(version: &Semver, range: &str) -> Option<bool> {
    let mut any = false;
    for alternative in range.split("||") {
        let (mut rest, mut all) = (alternative.trim_matches(' '), true);
        loop {
            let (operator, tail) = rest.split_at(rest.find(|letter: char| letter.is_ascii_digit())?);
            let (bound, tail) = tail.split_once(' ').unwrap_or((tail, ""));
            all &= holds(version, operator.trim_matches(' '), bound)?;
            rest = tail;
            if rest.is_empty() {
                break;
            }
        }
        any |= all;
    }
    Some(any)
}

fn holds(version: &Semver, operator: &str, bound: &str) -> Option<bool> {
    let parse = |text: &str| Semver::parse(text, false);
    let (is_below, is_above) = match bound.split('.').collect::<Vec<_>>()[..] {
        [major, "x"] => {
            let next = major.parse::<u64>().ok()?.checked_add(1)?;
            (*version < parse(&format!("{major}.0.0"))?, *version >= parse(&format!("{next}.0.0"))?)
        }
        // In Kyverno, 1.x.x is only 1.0.x.
        [major, minor, "x"] => {
            let minor = if minor == "x" { 0 } else { minor.parse::<u64>().ok()? };
            let next = minor.checked_add(1)?;
            (*version < parse(&format!("{major}.{minor}.0"))?, *version >= parse(&format!("{major}.{next}.0"))?)
        }
        _ => parse(bound).map(|bound| (*version < bound, *version > bound))?,
    };
    Some(match operator {
        "" | "=" | "==" => !is_below && !is_above,
        // Kyverno asks for both with a wildcard, which no version is.
        "!" | "!=" if bound.ends_with(".x") => false,
        "!" | "!=" => is_below || is_above,
        "<" => is_below,
        "<=" => !is_above,
        ">" => is_above,
        ">=" => !is_below,
        _ => return None,
    })
}
