//! The list, for people and for programs.

use serde::Serialize;
use stile_analysis::exemptions::{Dependents, Entry, Status};
use stile_object::text::printable;

pub fn json(exemptions: &[Entry]) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Listing<'a> {
        exemptions: &'a [Entry],
    }
    Ok(serde_json::to_string_pretty(&Listing { exemptions })? + "\n")
}

pub fn text(entries: &[Entry]) -> String {
    if entries.is_empty() {
        return "no Exemptions\n".into();
    }
    entries.iter().flat_map(lines).map(|line| printable(&line) + "\n").collect()
}

fn lines(entry: &Entry) -> Vec<String> {
    let status = match entry.status {
        Status::Active => "active",
        Status::ExpiringSoon => "expiring soon",
        Status::Expired => "expired",
        Status::Invalid => "invalid",
        Status::Deleted if entry.unverified => "deleted, according to an unverified grant",
        Status::Deleted => "deleted",
    };
    let mut lines = vec![format!("{}: {status}", entry.name), format!("  owner: {}", entry.owner)];
    let facts = [
        ("reason", &entry.reason),
        ("approval", &entry.approval),
        ("expires", &entry.expires),
        ("last used", &entry.last_used),
    ];
    lines.extend(facts.into_iter().filter_map(|(label, value)| Some(format!("  {label}: {}", value.as_ref()?))));
    lines.extend(dependents("relied on by", &entry.relied_on_by));
    if entry.relied_on_by.0.is_empty() && matches!(entry.status, Status::Active | Status::ExpiringSoon) {
        lines.push("  relied on by no workload".into());
    }
    for ungranted in &entry.need_grant {
        lines.push(format!("  needs a grant: {}", ungranted.workload));
        lines.push(format!("    as one of its requesters: {}", ungranted.remedy));
    }
    lines.extend(dependents("outlived by", &entry.outlived_by));
    lines
}

fn dependents(relation: &str, all: &Dependents) -> impl Iterator<Item = String> {
    all.0.iter().map(move |(object, &is_unverified)| {
        format!("  {relation} {object}{}", if is_unverified { " (unverified grant)" } else { "" })
    })
}
