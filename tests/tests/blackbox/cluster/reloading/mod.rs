//! Edits to Stile's resources, and what serves while they load or fail to.

mod edits;
mod restore;
mod vetting;

use serde_json::json;
use stile_tests::cluster::{Cluster, Installation};

#[test]
fn no_edit_drops_a_policy_or_locks_the_cluster() {
    let mut cluster = Cluster::start();
    let stile = Installation::new(&cluster, json!({}));
    let replica = stile.start_replica();

    edits::a_renamed_policy_serves_until_its_successor_has_loaded(&cluster, &stile, &replica);
    edits::a_module_that_never_loaded_blocks_no_node_and_no_upgrade(&cluster, &stile);
    vetting::kube_system_leaves_the_bypass_only_on_purpose(&cluster, &stile);
    vetting::a_config_that_would_end_an_exemption_is_refused(&cluster, &stile);
    vetting::a_lookup_needs_the_rights_to_list_and_watch(&cluster);
    vetting::a_patch_follows_the_clusters_own_schemas(&cluster, &stile);
    let replica = edits::a_broken_policy_takes_a_new_scope(&cluster, &stile, replica);
    restore::each_replica_follows_a_restored_etcd(&mut cluster, &stile, &replica);
}
