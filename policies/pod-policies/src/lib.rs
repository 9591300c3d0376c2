//! Rejects a Kueue Workload whose Pods the ordinary policies would deny, so that it frees its quota.

use stile_policy::prelude::*;

fn check(_: &NoSettings, check: &Check) -> Result<Answer> {
    if check.is_admitted()? {
        return Ok(Answer::ready());
    }
    let mut reasons = Vec::new();
    for pod_set in check.pod_sets()?.iter().filter(|pod_set| pod_set.count() > 0) {
        reasons.extend(pod_set.refusals()?.iter().map(|refusal| format!("pod set {}: {refusal}", pod_set.name())));
    }
    if reasons.is_empty() {
        return Ok(Answer::ready());
    }
    Ok(Answer::rejected(format!("its Pods would be denied: {}", reasons.join("; "))))
}

policy! {
    settings: NoSettings,
    capabilities: ["podPolicies"],
    check: check,
}

#[cfg(test)]
mod tests {
    use stile_policy::testing::Request;

    use super::*;

    fn answer(pod_sets: Value, is_admitted: bool) -> Result<Value> {
        let request = Request::from(json!({})).with("podSets", pod_sets).with("admitted", is_admitted.into());
        POLICY.with_settings(json!({}))?.check(request)
    }

    fn refused(name: &str, count: u32) -> Value {
        let refusal =
            json!({"policy": "images", "rule": "latest", "path": "/spec/containers/0/image", "message": "pin it"});
        json!({"name": name, "count": count, "refusals": [refusal]})
    }

    #[test]
    fn a_rejection_names_the_pod_set_policy_rule_and_field() -> Result {
        let pod_sets = json!([{"name": "driver", "count": 1, "refusals": []}, refused("workers", 4)]);
        let message = "its Pods would be denied: pod set workers: images/latest: spec.containers[0].image: pin it";
        assert_eq!(answer(pod_sets, false)?, json!({"state": "rejected", "message": message}));
        Ok(())
    }

    #[test]
    fn a_pod_set_without_pods_does_not_count() -> Result {
        assert_eq!(answer(json!([refused("spare", 0)]), false)?["state"], "ready");
        Ok(())
    }

    #[test]
    fn pods_that_were_not_judged_pass_only_once_the_job_runs() -> Result {
        let pod_sets = json!([{"name": "main", "count": 1}]);
        assert!(answer(pod_sets.clone(), false).unwrap_err().to_string().contains("podPolicies"));
        assert_eq!(answer(pod_sets, true)?["state"], "ready");
        Ok(())
    }
}
