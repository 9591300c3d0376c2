//! Policies that write to the cluster. Each step keeps to namespaces of its own.

mod cleanup;
mod failures;
mod generate;
mod kyverno;
mod kyverno_cel;
mod limits;
mod on_change;
mod ownership;
mod scene;

use self::scene::Scene;

#[test]
fn policies_write_and_nothing_is_lost() {
    let mut scene = Scene::start();

    generate::a_new_namespace_gets_its_objects(&scene);
    generate::an_edited_or_deleted_copy_is_put_back(&scene);
    generate::an_added_rule_is_removed_and_a_controllers_key_stays(&scene);
    generate::a_rotated_source_reaches_every_copy(&scene);
    generate::only_what_is_no_longer_named_is_deleted(&scene);
    generate::audit_mode_reports_and_writes_nothing(&scene);

    ownership::anothers_object_is_never_overwritten_or_deleted(&scene);
    ownership::a_users_duplicate_of_a_generated_object_is_theirs(&scene);
    ownership::an_adopted_object_is_taken_over_in_place(&scene);
    ownership::objects_go_with_their_policy_only_if_it_says_so(&scene);
    ownership::a_last_word_to_keep_the_objects_counts(&scene);

    kyverno::kyvernos_object_is_taken_over_and_outlives_a_precondition_on_the_cluster(&scene);
    kyverno::a_target_is_changed_once_for_each_change_of_its_trigger(&scene);
    kyverno_cel::a_generating_policys_object_is_taken_over_and_kept_in_step(&scene);
    kyverno_cel::a_mutating_policy_changes_its_target_unless_only_the_status_changed(&scene);
    kyverno_cel::copies_stay_when_a_list_of_sources_is_empty(&scene);

    failures::a_policy_that_fails_or_does_not_load_deletes_nothing(&scene);
    failures::a_missing_source_deletes_nothing(&scene);
    failures::a_copy_that_has_become_the_source_is_kept(&scene);

    limits::the_chart_grants_only_the_listed_kinds(&scene);
    limits::a_missing_right_is_named_until_it_is_granted(&scene);
    limits::a_source_that_may_not_be_read_deletes_nothing(&scene);
    limits::a_team_touches_nothing_outside_its_namespace(&scene);
    limits::policies_that_undo_each_other_are_stopped(&scene);

    cleanup::an_object_goes_when_its_time_is_up(&scene);
    cleanup::an_object_that_changed_since_it_was_seen_is_left(&scene);

    on_change::an_object_is_made_once_and_then_the_users(&scene, "fleet-late");
    failures::a_killed_leader_loses_and_duplicates_nothing(&mut scene);
    on_change::a_new_leader_makes_up_only_for_what_was_missed(&scene, "fleet-late");

    ownership::deleting_the_crd_deletes_no_object(&scene);
}
