//! Rewrites a module where the interpreter would read it otherwise than OPA does. Each rule keeps its line.

mod heads;
mod layout;
mod negation;
mod operands;

use std::ops::Range;

use regorus::Engine;

use crate::error::{Error, Result, in_one_line};

/// The text that takes the place of a range of bytes.
type Edit = (Range<usize>, String);

/// `empty` is an engine with no module, set up for the right syntax.
pub fn as_opa_reads(name: &str, text: &str, empty: &Engine) -> Result<String> {
    let modules = |text: &str| -> Result<_> {
        let mut engine = empty.clone();
        engine.add_policy(name.into(), text.into()).map_err(in_one_line)?;
        Ok(engine.get_modules().clone())
    };
    let text = edited(text, layout::edits(text))?;
    let edits = modules(&text)?.iter().flat_map(|module| heads::edits(module, &text)).collect();
    let (mut text, mut variables) = (edited(&text, edits)?, 0);
    // An operand that is moved may hold another negation.
    loop {
        let edits: Vec<Edit> =
            modules(&text)?.iter().flat_map(|module| negation::edits(module, &text, &mut variables)).collect();
        if edits.is_empty() {
            return Ok(text);
        }
        text = edited(&text, edits)?;
    }
}

fn edited(text: &str, mut edits: Vec<Edit>) -> Result<String> {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut out, mut done) = (String::new(), 0);
    for (range, replacement) in edits {
        out += text.get(done..range.start).ok_or(Error::new("the module cannot be read as OPA reads it"))?;
        out += &replacement;
        done = range.end;
    }
    Ok(out + text.get(done..).unwrap_or_default())
}
