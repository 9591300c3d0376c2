//! The webhook configurations that Stile keeps, and what they block when it is gone.

mod narrowness;
mod recovery;
mod upkeep;

use serde_json::json;
use stile_tests::cluster::{Cluster, Installation};

#[test]
fn the_cluster_is_never_lost_to_the_webhook() {
    let cluster = Cluster::start();
    let stile = Installation::new(&cluster, json!({}));
    let replica = stile.start_replica();

    upkeep::a_request_makes_one_call_a_phase(&cluster, &stile, &replica);
    upkeep::an_edited_or_deleted_configuration_is_restored(&cluster, &stile);
    narrowness::an_outage_blocks_only_what_fails_closed(&cluster, &stile, replica);
    let replica = recovery::a_cold_start_finds_the_webhooks_registered(&cluster, &stile);
    recovery::a_policy_on_everything_leaves_the_way_back_open(&cluster, &stile, replica);
    upkeep::uninstalling_leaves_no_webhook(&cluster, &stile);
}
