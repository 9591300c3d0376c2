//! `random`: a string that a regular expression matches.

use sha2::{Digest, Sha256};

use super::function::{Call, Function, REGEX, compile, function};
use crate::scope::{Fault, Outcome};

pub const FUNCTIONS: &[Function] = &[function("random", &[REGEX], random)];

/// How many repeats `*`, `+` and `{n,}` add at most.
const OPEN_REPEATS: usize = 16;
const MAX_STEPS: usize = 1 << 16;

/// Alternatives, each a sequence.
type Group = Vec<Vec<Repeat>>;

struct Repeat {
    atom: Atom,
    least: usize,
    most: usize,
}

enum Atom {
    /// With no character, it is an anchor or a flag.
    OneOf(Vec<char>),
    Group(Group),
}

fn random<'a>(call: &Call<'_, 'a>) -> Outcome<'a> {
    let mut source = Some(call.str(0)).filter(|source| !source.is_empty()).ok_or("the pattern is empty")?;
    if call.pattern.is_none() {
        compile(source).map_err(Fault::fatal)?;
    }
    let group = group(&mut source, 0).ok_or_else(|| Fault::fatal("cannot make a string from the pattern"))?;
    let mut generator = Generator { seed: call.scope.random()?, steps: 0, out: String::new() };
    generator.group(&group).ok_or_else(|| Fault::fatal("the pattern asks for too long a string"))?;
    Ok(generator.out.into())
}

fn group(rest: &mut &str, depth: usize) -> Option<Group> {
    let (mut alternatives, mut sequence) = (Vec::new(), Vec::new());
    while let Some(first) = rest.chars().next().filter(|first| *first != ')') {
        if first == '|' {
            *rest = &rest[1..];
            alternatives.push(std::mem::take(&mut sequence));
        } else {
            let atom = atom(first, rest, depth)?;
            let (least, most) = repeats(rest).unwrap_or((1, 1));
            sequence.push(Repeat { atom, least, most });
        }
    }
    alternatives.push(sequence);
    Some(alternatives)
}

fn atom(first: char, rest: &mut &str, depth: usize) -> Option<Atom> {
    let length = match (first, rest[first.len_utf8()..].chars().next()) {
        ('(', second) if depth < 50 => {
            let opening = if second == Some('?') { rest.find([':', '>', ')'])? } else { 0 };
            *rest = &rest[opening + usize::from(!rest[opening..].starts_with(')'))..];
            let inner = group(rest, depth + 1)?;
            *rest = rest.strip_prefix(')')?;
            return Some(Atom::Group(inner));
        }
        ('(', _) | ('\\', Some('Q')) => return None,
        ('[', _) => class_length(rest)?,
        ('\\', Some('x')) if rest[2..].starts_with('{') => rest.find('}')? + 1,
        ('\\', Some('x')) => 4,
        ('\\', second) => 1 + second?.len_utf8(),
        _ => first.len_utf8(),
    };
    let (written, after) = rest.split_at_checked(length)?;
    *rest = after;
    Some(Atom::OneOf(match written {
        "^" | "$" | "\\A" | "\\z" | "\\b" | "\\B" => Vec::new(),
        _ if !matches!(first, '[' | '\\' | '.') => vec![first],
        _ => members(written)?,
    }))
}

fn class_length(text: &str) -> Option<usize> {
    let start = if text.starts_with("[^") { 2 } else { 1 };
    let mut at = start;
    loop {
        at += match text.as_bytes().get(at..)? {
            [b']', ..] if at > start => return Some(at + 1),
            [b'\\', ..] => 2,
            [b'[', b':', ..] => text[at..].find(":]").map_or(1, |end| end + 2),
            _ => 1,
        };
    }
}

/// The characters of a class that are printable ASCII or written in it, or else its ASCII control characters.
fn members(class: &str) -> Option<Vec<char>> {
    let pattern = compile(class).ok()?;
    let belongs = |letter: &char| pattern.is_match(letter.encode_utf8(&mut [0; 4]));
    let mut found: Vec<char> =
        (' '..='~').chain(class.chars().filter(|letter| !letter.is_ascii())).filter(belongs).collect();
    if found.is_empty() {
        found.extend(('\0'..' ').filter(belongs));
    }
    (!found.is_empty()).then_some(found)
}

fn repeats(rest: &mut &str) -> Option<(usize, usize)> {
    let (bounds, after) = match rest.split_at_checked(1)? {
        ("?", after) => ((0, 1), after),
        ("*", after) => ((0, OPEN_REPEATS), after),
        ("+", after) => ((1, OPEN_REPEATS), after),
        ("{", after) => {
            let (inside, after) = after.split_once('}')?;
            let (least, most) = inside.split_once(',').unwrap_or((inside, inside));
            let least: usize = least.parse().ok()?;
            ((least, if most.is_empty() { least.checked_add(OPEN_REPEATS)? } else { most.parse().ok()? }), after)
        }
        _ => return None,
    };
    *rest = after.strip_prefix('?').unwrap_or(after);
    Some(bounds)
}

struct Generator {
    seed: u64,
    steps: usize,
    out: String,
}

impl Generator {
    /// A hash, so that one part of the string tells nothing about the rest.
    fn below(&mut self, count: usize) -> Option<usize> {
        self.steps = Some(self.steps + 1).filter(|steps| *steps <= MAX_STEPS)?;
        if count <= 1 {
            return Some(0);
        }
        let hash = Sha256::digest([self.seed, self.steps as u64].map(u64::to_le_bytes).as_flattened());
        Some((u64::from_le_bytes(*hash.first_chunk()?) % count as u64) as usize)
    }

    fn group(&mut self, group: &Group) -> Option<()> {
        for Repeat { atom, least, most } in group.get(self.below(group.len())?)? {
            for _ in 0..least + self.below(most.checked_sub(*least)?.checked_add(1)?)? {
                match atom {
                    Atom::Group(inner) => self.group(inner)?,
                    Atom::OneOf(letters) => {
                        let index = self.below(letters.len())?;
                        self.out.extend(letters.get(index));
                    }
                }
            }
        }
        Some(())
    }
}
