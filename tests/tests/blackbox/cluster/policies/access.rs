//! Policies that ask what the requester may do, and that write to the audit log.

use serde_json::json;
use stile_tests::cluster::{Cluster, Installation, OWN_NAMESPACE};
use stile_tests::objects::{bare, builtin, with_spec};
use stile_tests::{assert_mentions, wait_for};

pub fn an_access_review_decides_and_is_audited(cluster: &Cluster, stile: &Installation) {
    cluster.add_namespace("reviewed", json!({}));
    let kubectl = |line: &str| cluster.kubectl(&line.split(' ').collect::<Vec<_>>()).run().expect_code(0);
    let grant = |name: &str, rights: &str, subject: &str| {
        kubectl(&format!("create clusterrole {name} {rights}"));
        kubectl(&format!("create clusterrolebinding {name} --clusterrole={name} {subject}"));
    };
    grant("map-writer", "--verb=create --resource=configmaps", "--user=writer");
    let may = "authorizer.group('').resource('services').namespace(request.namespace).check('list').allowed()";
    let settings = json!({
        "validations": [{"expression": may, "message": "only for those who may list Services"}],
        "auditAnnotations": [{"key": "who", "valueExpression": "'by ' + request.userInfo.username"}],
    });
    let scope = json!({"kinds": ["ConfigMap"], "namespaces": ["reviewed"]});
    let policy =
        with_spec(builtin("listers", "cel", settings), json!({"match": scope, "capabilities": {"authorizer": true}}));
    assert_mentions(&cluster.dry_run(&policy).unwrap_err(), &["spec.capabilities.authorizer", "rbac.authorizer"]);
    cluster.put(&with_spec(policy.clone(), json!({"onError": "allow"})));
    stile.wait_for_status(&policy, "False", &["subjectaccessreviews", "rbac.authorizer"]);
    let account = format!("--serviceaccount={OWN_NAMESPACE}:stile");
    grant("reviewer", "--verb=create --resource=subjectaccessreviews", &account);
    stile.wait_for_status(&policy, "True", &[]);

    let (writer, map) = (cluster.as_user("writer", &[]), bare("ConfigMap", "reviewed", "probe"));
    writer.wait_until_denied(&map, &["only for those who may list Services"]);
    grant("service-lister", "--verb=list --resource=services", "--user=writer");
    writer.wait_until_allowed(&map);
    wait_for("the annotation on a denied and on an allowed request", || {
        let mut events = cluster.audit_events();
        events.retain(|event| event["annotations"]["open.validate.stile.dev/listers_who"] == "by writer");
        let has = |code: u16| events.iter().any(|event| event["responseStatus"]["code"] == code);
        if has(403) && has(201) { Ok(()) } else { Err(format!("{events:?}")) }
    });
    cluster.delete(&policy);
}
