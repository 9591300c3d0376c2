use stile_policy::prelude::*;

use super::{Check, Report, Subject};

pub const CHECK: Check =
    Check::restricted("procMount_restricted", "/proc keeps its masks, even in a user namespace", run)
        .since(35)
        .replacing(&super::proc_mount::CHECK);

fn run<'r>(pod: &Subject<'r>, report: &mut Report<'r>) -> Result {
    super::proc_mount::require_masks(pod, report)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::*;

    #[test]
    fn it_takes_over_at_v1_35_and_excuses_no_user_namespace() {
        for host_users in [true, false] {
            let pod = with(context(json!({"procMount": "Unmasked"})), json!({"hostUsers": host_users}));
            let counts =
                |minor| [crate::checks::proc_mount::CHECK, CHECK].map(|check| check.at_restricted(minor, &pod).len());
            assert_eq!((counts(34), counts(35)), ([1, 0], [0, 1]));
        }
    }
}
