//! Policies as resources of a cluster. Each step keeps to namespaces or labels of its own.

mod access;
mod context;
mod corners;
mod lifecycle;
mod matching;
mod neighbours;
mod teams;

use serde_json::json;
use stile_tests::cluster::{Cluster, Installation};

#[test]
fn policies_are_managed_as_resources() {
    let cluster = Cluster::start();
    let lookup = json!([
        {"apiGroups": ["networking.k8s.io"], "resources": ["ingresses"]},
        {"apiGroups": [""], "resources": ["pods"]},
    ]);
    let stile = Installation::new(&cluster, json!({"rbac": {"lookup": lookup}}));
    let replica = stile.start_replica();

    access::an_access_review_decides_and_is_audited(&cluster, &stile);

    lifecycle::policies_come_change_and_go_under_load(&cluster, &stile);
    lifecycle::a_plainly_wrong_policy_is_refused_at_apply(&cluster);
    lifecycle::status_shows_the_bypass(&cluster, &stile);
    lifecycle::a_policy_that_never_loaded_follows_on_error_until_it_does(&cluster, &stile);
    let _replica = lifecycle::a_broken_update_keeps_the_last_good_version_across_a_restart(&cluster, &stile, replica);

    teams::a_team_policy_reaches_its_own_namespace_and_no_secret(&cluster, &stile);
    teams::a_team_policy_cannot_ask_for_more(&cluster, &stile);
    teams::a_looping_team_policy_stops_no_other_namespace(&cluster, &stile);

    context::a_host_is_taken_while_its_ingress_exists(&cluster, &stile);
    context::a_group_of_namespaces_shares_a_quota(&cluster, &stile);
    context::a_forbidden_lookup_is_reported_and_retried(&cluster, &stile);
    context::a_custom_resources_schema_checks_a_mutation(&cluster, &stile);
    context::misspelt_cel_is_refused_at_apply_and_runs_on_if_stored(&cluster, &stile);

    corners::a_null_in_settings_survives_kubectl_apply(&cluster, &stile);
    corners::a_bypass_of_globs_alone_registers(&cluster, &stile);
    corners::what_could_never_work_is_refused_or_pointed_out(&cluster);
    corners::a_subresource_is_found_by_an_irregular_plural(&cluster, &stile);

    matching::a_policy_that_can_never_fire_is_not_ready(&cluster, &stile);
    matching::a_missing_crd_is_in_the_status_until_it_is_installed(&cluster, &stile);
    matching::an_exec_and_a_scale_are_judged(&cluster, &stile);

    neighbours::what_other_webhooks_add_is_defaulted_and_validated(&cluster, &stile);
}
