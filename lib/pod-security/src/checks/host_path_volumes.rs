use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check = Check::baseline("hostPathVolumes", "No volume is a hostPath", run);

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    for volume in pod.spec().get("volumes").items()? {
        let source = volume.get("hostPath");
        if source.is_set()? {
            reject_source(pod, report, &volume, "hostPath", source)?;
        }
    }
    Ok(())
}

pub fn reject_source<'r>(
    pod: &Subject<'r>,
    report: &mut Report<'r>,
    volume: &Field<'r>,
    kind: &str,
    source: Field<'r>,
) -> Result {
    let name = volume.get("name").str()?.unwrap_or_default();
    let demand = format!("not use {kind} for volume \"{name}\"; use a persistentVolumeClaim or an emptyDir");
    report.add(pod.own_scope(), source, &demand);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn host_paths_are_refused_until_restricted_replaces_it() {
        let pod = spec(json!({"volumes": [{"name": "a", "nfs": {}}, {"name": "b", "hostPath": {"path": "/"}}]}));
        assert_eq!(CHECK.at_baseline(0, &pod), ["/spec/volumes/1/hostPath"]);
        assert!(CHECK.at_restricted(0, &pod).is_empty());
    }
}
