use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check =
    Check::restricted("restrictedVolumes", "Volumes use only sources that the cluster manages", run)
        .replacing(&super::host_path_volumes::CHECK);

const SOURCES: [&str; 9] = [
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
];

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    for volume in pod.spec().get("volumes").items()? {
        if let Some((kind, source)) = forbidden_source(&volume)? {
            super::host_path_volumes::reject_source(pod, report, &volume, kind, source)?;
        }
    }
    Ok(())
}

/// A volume with no source is an `emptyDir`.
fn forbidden_source<'r>(volume: &Field<'r>) -> Result<Option<(&'r str, Field<'r>)>> {
    let mut forbidden = None;
    for (key, source) in volume.entries()? {
        if key == "name" || !source.is_set()? {
            continue;
        }
        if SOURCES.contains(&key) {
            return Ok(None);
        }
        forbidden.get_or_insert((key, source));
    }
    Ok(forbidden)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn only_listed_sources_are_allowed() {
        let paths = |volume| CHECK.at_restricted(0, &spec(json!({"volumes": [volume]})));
        assert!(SOURCES.into_iter().all(|source| paths(json!({"name": "a", source: {}})).is_empty()));
        assert!(paths(json!({"name": "a"})).is_empty());
        for source in ["hostPath", "nfs", "yetToBeInvented"] {
            assert_eq!(
                paths(json!({"name": "a", "emptyDir": null, source: {}})),
                [format!("/spec/volumes/0/{source}")]
            );
        }
    }
}
