//! Who a request comes from under `kubectl --as`.

use crate::request::Requester;

impl Requester {
    /// The requester that `kubectl --as USER --as-group GROUP` would be.
    pub fn impersonated(username: &str, groups: &[String]) -> Self {
        let mut groups = groups.to_vec();
        let account = username.strip_prefix("system:serviceaccount:").and_then(|account| account.split_once(':'));
        if let Some((namespace, _)) = account.filter(|_| groups.is_empty()) {
            groups = vec!["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}")];
        }
        let standing = ["system:authenticated", "system:unauthenticated"];
        if !groups.iter().any(|group| standing.contains(&group.as_str())) {
            groups.push(standing[usize::from(username == "system:anonymous")].into());
        }
        Self { username: username.to_owned(), groups }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn impersonation_adds_the_groups_that_the_api_server_adds() {
        assert_eq!(Requester::impersonated("dev", &["sre".into()]).groups, ["sre", "system:authenticated"]);
        assert_eq!(Requester::impersonated("system:anonymous", &[]).groups, ["system:unauthenticated"]);
        assert_eq!(
            Requester::impersonated("system:serviceaccount:ci:deployer", &[]).groups,
            ["system:serviceaccounts", "system:serviceaccounts:ci", "system:authenticated"]
        );
    }
}
