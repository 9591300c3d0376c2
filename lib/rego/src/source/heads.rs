//! Where a term in a rule's head is undefined, OPA passes over that solution. The interpreter would lose the others
//! too, and any `else`. Here each such term gets a statement at the end of the body.

use std::ops::Range;

use regorus::unstable::{Module, Rule, RuleAssign, RuleBody, RuleHead};

use super::Edit;
use super::operands::{Operands, range};

pub fn edits(module: &Module, text: &str) -> Vec<Edit> {
    let (operands, mut edits) = (Operands::in_module(module), Vec::new());
    let in_value = |assign: &Option<RuleAssign>| assign.iter().flat_map(|assign| operands.of(&assign.value)).collect();
    let keyword = if module.rego_v1 { " if" } else { "" };
    for rule in &module.policy {
        let Rule::Spec { span, head, bodies } = &**rule else { continue };
        let terms: Vec<Range<usize>> = match head {
            RuleHead::Compr { refr, assign, .. } => [operands.within(refr), in_value(assign)].concat(),
            RuleHead::Func { assign, .. } => in_value(assign),
            RuleHead::Set { refr, key, .. } => {
                operands.within(refr).into_iter().chain(key.iter().flat_map(|key| operands.of(key))).collect()
            }
        };
        let of_head = take_out(terms, text, &mut edits);
        if bodies.is_empty() && !of_head.is_empty() {
            edits.push(insertion(range(span).end, format!("{keyword} {{ {of_head} }}")));
        }
        for body in bodies {
            // In a function, the interpreter would give it no value.
            if body.is_else && body.assign.is_none() {
                edits.push(insertion(body.span.start as usize + "else".len(), " = true".into()));
            }
            let own = if body.is_else { &take_out(in_value(&body.assign), text, &mut edits) } else { &of_head };
            edits.extend(if own.is_empty() { Vec::new() } else { append(body, own, keyword) });
        }
    }
    edits
}

/// Puts a variable in the place of each term, and gives the statements that assign them.
fn take_out(terms: Vec<Range<usize>>, text: &str, edits: &mut Vec<Edit>) -> String {
    let statements = terms.into_iter().map(|term| {
        let name = format!("head__{}", term.start);
        let statement = format!("{name} := {}", &text[term.clone()]);
        edits.push((term, name));
        statement
    });
    statements.collect::<Vec<_>>().join("; ")
}

fn append(body: &RuleBody, statements: &str, keyword: &str) -> Vec<Edit> {
    match &body.query.stmts[..] {
        [] => vec![insertion(range(&body.span).end, format!("{keyword} {{ {statements} }}"))],
        // A body of one statement may lack braces.
        [only] if only.span.start == body.query.span.start => {
            vec![
                insertion(range(&only.span).start, "{ ".into()),
                insertion(range(&only.span).end, format!("; {statements} }}")),
            ]
        }
        [.., last] => vec![insertion(range(&last.span).end, format!("; {statements}"))],
    }
}

fn insertion(place: usize, text: String) -> Edit {
    (place..place, text)
}
