//! When the cache stands in for a registry, and when it must not.

use std::fs;

use stile_tests::registry_mock::{Behaviour, MockRegistry};
use stile_tests::{assert_mentions, hostile};

use super::user::{User, empty_registry};

#[test]
fn with_the_registry_down_only_what_is_cached_runs() {
    let (mut registry, user, reference) = empty_registry();
    let pinned = user.push(&reference);
    user.assert_runs(&reference);
    registry.stop();

    assert_mentions(&user.assert_runs(&reference).stderr, &["cached copy", "cannot reach"]);
    assert_eq!(user.assert_runs(&pinned).stderr, "");
    user.assert_refused(&reference.replace(":v1", ":v2"), &["cannot reach"]);
    User::of(&registry).assert_refused(&reference, &["cannot reach"]);
}

#[test]
fn a_cached_digest_needs_no_request_and_a_cached_tag_needs_one() {
    let (mock, user) = (MockRegistry::start(hostile::MODULE, Behaviour::Healthy), User::new());
    user.assert_runs(&mock.reference());
    let requests = mock.requests_for("/");
    user.assert_runs(&mock.pinned_reference());
    assert_eq!(mock.requests_for("/"), requests);
    user.assert_runs(&mock.reference());
    assert_eq!(mock.requests_for("/"), requests + 1);
}

#[test]
fn the_cache_covers_an_outage_but_not_a_refusal() {
    let (mock, user) = (MockRegistry::start(hostile::MODULE, Behaviour::Healthy), User::new());
    user.assert_runs(&mock.reference());
    for status in [401, 403, 404] {
        mock.behave(Behaviour::Fails(status));
        user.assert_refused(&mock.reference(), &[&format!("answered {status}")]);
    }
    for status in [429, 503] {
        mock.behave(Behaviour::Fails(status));
        assert_mentions(&user.assert_runs(&mock.reference()).stderr, &["cached copy", &format!("answered {status}")]);
    }
}

#[test]
fn a_moved_tag_is_followed_and_reported_unless_a_digest_pins_it() {
    let (registry, user, reference) = empty_registry();
    let pull = |user: &User, reference: &str| {
        user.stile(&["pull", reference]).run().expect_code(0);
        user.read("policy.wasm")
    };
    let old = user.push(&reference);
    let old_module = pull(&user, &reference);
    // An empty custom section gives the module another digest.
    let new_module = [&old_module[..], b"\0\x02\x01x"].concat();
    user.files.write(hostile::FILE, &new_module);
    let new = user.push(&reference);

    let digests = [&old, &new].map(|pinned| pinned.split_once('@').unwrap().1);
    assert_mentions(&user.assert_runs(&reference).stderr, &["moved", digests[0], digests[1]]);
    assert_eq!(user.assert_runs(&reference).stderr, "");
    assert!(pull(&user, &reference) == new_module);
    assert!(pull(&user, &old) == old_module);
    assert!(pull(&User::of(&registry), &old) == old_module);
    user.assert_sound_cache();
}

#[test]
fn a_tag_that_moves_to_junk_fails_and_an_outage_brings_back_its_last_good_module() {
    let (mut registry, user, reference) = empty_registry();
    user.push(&reference);
    user.assert_runs(&reference);
    user.files.write("notes.txt", "no policy");
    user.tool("oras", &["push", reference.trim_start_matches("oci://"), "notes.txt"]);
    user.assert_refused(&reference, &["not a Stile policy"]);
    registry.stop();
    user.assert_runs(&reference);
}

#[test]
fn a_corrupt_entry_is_fetched_again_and_never_run() {
    let (mock, user) = (MockRegistry::start(hostile::MODULE, Behaviour::Healthy), User::new());
    let corrupt = || user.cached_blobs().iter().for_each(|path| fs::write(path, "damaged").unwrap());
    user.assert_runs(&mock.reference());
    for reference in [mock.reference(), mock.pinned_reference()] {
        corrupt();
        user.assert_runs(&reference);
        user.assert_sound_cache();
    }
    assert_eq!(mock.requests_for("/blobs/"), 3);

    // Still a valid policy, so that only its digest gives it away.
    fs::write(user.cache_entry(hostile::MODULE), [hostile::MODULE, b"\0\x02\x01x"].concat()).unwrap();
    mock.behave(Behaviour::Fails(503));
    assert_mentions(&user.check(&mock.pinned_reference()).run().expect_code(2).stderr, &["answered 503"]);
}

#[test]
fn a_cache_that_cannot_be_written_costs_only_a_warning() {
    let (mock, user) = (MockRegistry::start(hostile::MODULE, Behaviour::Healthy), User::new());
    user.files.write("cache/oci", "a file where the folder should be");
    assert_mentions(&user.assert_runs(&mock.reference()).stderr, &["cannot write to the cache"]);
}
