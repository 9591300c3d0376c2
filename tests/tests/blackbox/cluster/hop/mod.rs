//! Exemptions across the hop from a person's workload to a controller's Pod.
//!
//! `ana` is exempt and `bob` is not, and they have the same rights.

mod corpus;
mod injector;
mod keys;
mod lapse;
mod narrowing;
mod outage;
mod presets;
mod resource;
mod scene;
mod teams;
mod theft;
mod travel;
mod upkeep;
mod workloads;

use self::scene::Scene;

#[test]
fn an_exemption_reaches_its_holders_pods_and_no_others() {
    let mut scene = Scene::start();
    let brief = resource::one_that_ends_soon_says_so(&scene);

    let early = travel::anas_workloads_get_their_pods(&scene, "early");
    keys::begin_rotation(&scene);
    travel::bobs_workloads_get_none(&scene);
    theft::bob_gains_nothing_from(&scene, &early);
    theft::a_recreated_workload_has_no_grant(&scene);
    theft::a_deleted_workloads_grant_does_not_come_back(&scene);
    theft::a_rollback_carries_no_grant_to_another_deployment(&scene);
    keys::wait_for_new_key(&scene, &early);
    let late = travel::anas_workloads_get_their_pods(&scene, "late");
    theft::bob_gains_nothing_from(&scene, &late);
    for fleet in [&early, &late] {
        upkeep::applying_again_starts_no_rollout(&scene, fleet);
        upkeep::bob_can_scale_restart_and_undo(&scene, fleet);
    }
    upkeep::what_a_policy_adds_to_the_template_keeps_the_grant(&scene);
    upkeep::a_workload_with_no_grant_is_listed_until_ana_restarts_it(&scene, &late);
    teams::a_teams_mutator_stays_out_of_her_pods(&scene);
    travel::a_custom_kinds_grant_passes_through_its_deployment(&scene);
    presets::an_account_is_trusted_once_its_project_is_installed(&scene);
    travel::check_predicts_the_cluster(&scene);
    travel::the_audit_log_names_ana(&scene, &late);

    narrowing::a_named_workload_needs_no_grant(&scene);
    narrowing::an_injected_container_is_exempt_alone(&scene);
    narrowing::a_guarded_marker_reaches_the_pods(&scene);
    resource::its_status_shows_use_and_expiry(&scene, &brief);
    resource::apply_refuses_and_warns(&scene);

    lapse::expiry_stops_new_pods_alone(&scene, &early);
    lapse::an_extension_starts_no_rollout(&scene, &early);
    scene.assert_both_replicas_served();
    outage::templates_fail_closed_where_grants_count(&mut scene);
    outage::scan_finds_what_was_written_unseen(&mut scene);
    outage::a_workload_with_no_history_can_be_undone(&scene);
    keys::a_retired_key_ends_the_grants_that_were_not_renewed(&scene, &early);
    lapse::deletion_stops_new_pods_alone(&scene, &late);
}
