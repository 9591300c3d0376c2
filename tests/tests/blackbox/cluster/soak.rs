//! One round of `make soak`.

use std::time::Duration;

#[test]
fn nothing_is_wrongly_allowed_while_all_changes() {
    let outcome = stile_tests::soak::run(Duration::ZERO, drop);
    assert_eq!(outcome.tally.wrongly_allowed, 0, "of {} requests", outcome.tally.sent);
    assert!(outcome.tally.failures.len() < outcome.tally.sent && outcome.certificates == 2);
}
