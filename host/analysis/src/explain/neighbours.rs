//! The other webhooks and admission policies that an object meets, in words.

use stile_controller::{Neighbour, Neighbours};
use stile_report::page::{BOLD, CYAN, Page, YELLOW};

pub fn show(page: &mut Page, Neighbours { matching, others, problems }: &Neighbours) {
    let counts = format!(": {} of {} match it", matching.len(), matching.len() + others);
    page.line("", BOLD, "Other webhooks and admission policies", &counts);
    for neighbour in matching {
        let kind = if neighbour.is_webhook { "  webhook " } else { "  admission policy " };
        page.line(kind, CYAN, &neighbour.name, &describe(neighbour));
    }
    problems.iter().for_each(|problem| page.line("  ", YELLOW, "warning: ", problem));
}

fn describe(neighbour: &Neighbour) -> String {
    let operations: Vec<&str> = neighbour.operations.iter().map(|operation| operation.as_str()).collect();
    let power = if neighbour.is_mutating { "change or refuse" } else { "refuse" };
    let order = match (neighbour.is_before_stile, neighbour.is_reinvoked) {
        (Some(true), true) => ", before Stile's mutators and again after them",
        (Some(true), false) => ", before Stile's mutators",
        (Some(false), _) => ", after Stile's mutators",
        (None, _) => "",
    };
    let mut text = format!(": could {power} it on {}{order}", operations.join(" and "));
    if !neighbour.conditions.is_empty() {
        text += &format!("; its matchConditions ({}) were not evaluated", neighbour.conditions.join(", "));
    }
    text + if neighbour.is_newer { "; it is newer than the object" } else { "" }
}
