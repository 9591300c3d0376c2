//! A registry that throttles, breaks off, or sends the wrong bytes.

use stile_tests::hostile;
use stile_tests::registry_mock::{Behaviour, MockRegistry};

use super::user::User;

const ATTEMPTS: usize = 4;

fn start(behaviour: Behaviour) -> (MockRegistry, User) {
    (MockRegistry::start(hostile::MODULE, behaviour), User::new())
}

#[track_caller]
fn assert_refused_until_healthy(mock: &MockRegistry, user: &User, reference: &str, cause: &[&str]) {
    user.assert_refused(reference, cause);
    assert!(!user.cache_entry(hostile::MODULE).exists());
    mock.behave(Behaviour::Healthy);
    user.assert_runs(reference);
    user.assert_sound_cache();
}

#[test]
fn a_passing_429_is_waited_out() {
    let (mock, user) = start(Behaviour::Throttles { times: 2, seconds: 1 });
    user.assert_runs(&mock.reference());
    assert_eq!(mock.requests_for("/manifests/"), 3);
    user.assert_sound_cache();
}

#[test]
fn an_outage_is_tried_four_times_and_a_refusal_once() {
    for (status, attempts) in [(429, ATTEMPTS), (500, ATTEMPTS), (403, 1), (404, 1)] {
        let (mock, user) = start(Behaviour::Fails(status));
        user.assert_refused(&mock.reference(), &[&format!("answered {status}")]);
        assert_eq!(mock.requests_for("/"), attempts, "for {status}");
    }
}

#[test]
fn a_registry_that_asks_for_an_hour_is_not_asked_again() {
    let (mock, user) = start(Behaviour::Throttles { times: 1, seconds: 3600 });
    user.assert_refused(&mock.reference(), &["answered 429"]);
    assert_eq!(mock.requests_for("/"), 1);
}

#[test]
fn a_truncated_blob_is_tried_again_and_never_kept() {
    let (mock, user) = start(Behaviour::TruncatesBlob);
    assert_refused_until_healthy(&mock, &user, &mock.reference(), &["truncated"]);
    assert_eq!(mock.requests_for("/blobs/"), ATTEMPTS + 1);
}

#[test]
fn a_blob_with_other_content_is_refused() {
    let (mock, user) = start(Behaviour::AltersBlob);
    assert_refused_until_healthy(&mock, &user, &mock.reference(), &["blob whose digest"]);
}

#[test]
fn a_manifest_with_another_digest_is_refused() {
    let (mock, user) = start(Behaviour::AltersManifest);
    assert_refused_until_healthy(&mock, &user, &mock.pinned_reference(), &["manifest whose digest"]);
}
