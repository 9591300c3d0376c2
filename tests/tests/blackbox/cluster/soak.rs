//! One round of `make soak`.

use std::time::Duration;

#[test]
fn nothing_fails_or_is_wrongly_allowed_while_all_changes() {
    let outcome = stile_tests::soak::run(Duration::ZERO, 300, drop);
    assert!(outcome.is_sound(), "{:?}", outcome.tally);
    assert_eq!(outcome.certificates, 2);
}
