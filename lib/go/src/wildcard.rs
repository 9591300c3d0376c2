//! Text with wildcards.

/// A regular expression that matches the same whole texts as `pattern`.
pub fn wildcard_regex(pattern: &str) -> String {
    let each = pattern.chars().map(|letter| match letter {
        '*' => ".*".to_owned(),
        '?' => ".".to_owned(),
        _ => regex_lite::escape(&letter.to_string()),
    });
    each.collect()
}

/// `*` stands for any run of characters, and `?` for one.
pub fn wildcard_matches(pattern: &str, text: &str) -> bool {
    let (mut wanted, mut rest) = (pattern.chars(), text.chars());
    let mut after_star = None;
    loop {
        let here = rest.clone();
        match (wanted.next(), rest.next()) {
            (None, None) => return true,
            (Some('*'), _) if wanted.as_str().is_empty() => return true,
            (Some('*'), _) => {
                rest = here.clone();
                after_star = Some((wanted.clone(), here));
            }
            (Some(letter), Some(found)) if letter == '?' || letter == found => {}
            _ => {
                // The last star takes one more character.
                let Some((tail, from)) = &mut after_star else { return false };
                if from.next().is_none() {
                    return false;
                }
                (wanted, rest) = (tail.clone(), from.clone());
            }
        }
    }
}
