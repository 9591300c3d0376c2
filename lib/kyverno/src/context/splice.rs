//! Putting values into the path of an `apiCall`.
//!
//! Kyverno pastes them in. Here a value from outside the policy cannot add a step, a parameter or a selector's term.

use stile_jmespath::Error;

use crate::template::{Env, Part, Text, as_text};

pub fn url<'a>(written: &'a Text, env: Env<'_, 'a>) -> Result<String, Error> {
    let mut url = String::new();
    for part in &written.0 {
        let text = match part {
            Part::Literal(text) => text.clone(),
            Part::Variable(query) => {
                let reads = env.reads.count();
                let text = as_text(&query.substitute(env)?);
                if env.reads.count() == reads {
                    text
                } else {
                    escaped(&url, &text).map_err(|error| query.blame(error))?
                }
            }
        };
        url.push_str(&text);
    }
    Ok(url)
}

fn escaped(before: &str, text: &str) -> Result<String, Error> {
    let Some((_, query)) = before.split_once('?') else {
        return Ok(text.replace('%', "%25").replace('/', "%2F").replace('?', "%3F"));
    };
    let parameter = query.rsplit('&').next().unwrap_or_default();
    let selector = parameter.split_once('=').unwrap_or_default().1.to_ascii_lowercase();
    let is_in_set = selector.rfind('(') > selector.rfind(')');
    let term = selector.rsplit(',').next().unwrap_or_default();
    // A variable that stands for whole terms may have several.
    let ends: &[char] = match is_in_set {
        true => &['(', ')', '%'],
        false if term.contains('=') || term.contains("%3d") => &[',', '(', ')', '%'],
        false => &[],
    };
    if text.contains(ends) {
        return Err(Error::Unable("text from an object cannot add a term to a selector".into()));
    }
    Ok(text.replace('&', "%26"))
}
