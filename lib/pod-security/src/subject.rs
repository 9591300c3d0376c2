//! The Pod as the checks see it, with the parts that several of them read fetched once.

use stile_policy::prelude::*;

use crate::Version;

pub struct Subject<'r> {
    pod: Pod<'r>,
    version: Version,
    /// The Pod's own scope, then each container's.
    scopes: Vec<Scope<'r>>,
}

/// The Pod or one container: whatever has a `securityContext`.
pub struct Scope<'r> {
    pub container: Option<Container<'r>>,
    pub context: Field<'r>,
}

impl<'r> Subject<'r> {
    pub fn new(pod: Pod<'r>, version: Version) -> Result<Self> {
        let own = Scope { container: None, context: pod.spec().get("securityContext") };
        let containers = pod.containers()?.into_iter();
        let scopes = containers.map(|it| Scope { context: it.get("securityContext"), container: Some(it) });
        Ok(Self { scopes: [own].into_iter().chain(scopes).collect(), pod, version })
    }

    pub fn spec(&self) -> &Field<'r> {
        self.pod.spec()
    }

    pub fn annotations(&self) -> Field<'r> {
        self.pod.metadata().get("annotations")
    }

    pub fn scopes(&self) -> &[Scope<'r>] {
        &self.scopes
    }

    pub fn own_scope(&self) -> &Scope<'r> {
        &self.scopes[0]
    }

    pub fn containers(&self) -> impl Iterator<Item = (&Container<'r>, &Scope<'r>)> {
        self.scopes.iter().filter_map(|scope| Some((scope.container.as_ref()?, scope)))
    }

    /// Whether the rules are those of Kubernetes 1.`minor` or later.
    pub fn since(&self, minor: u32) -> bool {
        self.version >= Version(minor)
    }

    /// From v1.25, a Windows Pod is not asked for fields that only Linux has.
    pub fn is_excused_as_windows(&self) -> Result<bool> {
        Ok(self.since(25) && self.pod.is_windows()?)
    }

    /// From v1.35, a Pod in a user namespace may be root there.
    pub fn is_excused_by_user_namespace(&self) -> Result<bool> {
        Ok(self.since(35) && self.spec().get("hostUsers").bool()? == Some(false))
    }
}
