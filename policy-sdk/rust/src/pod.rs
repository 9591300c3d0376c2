use std::fmt;
use std::ops::Deref;

use crate::{Field, Result};

/// A Pod, or a pod template.
#[derive(Clone)]
pub struct Pod<'r> {
    root: Field<'r>,
    spec: Field<'r>,
}

/// Where Kubernetes' own kinds keep a Pod's metadata and spec.
const POD_ROOTS: [&[&str]; 4] =
    [&[], &["spec", "template"], &["spec", "jobTemplate", "spec", "template"], &["template"]];

impl<'r> Pod<'r> {
    /// `object` as a Pod, or its pod template. An error if it has neither.
    pub fn of(object: Field<'r>) -> Result<Self> {
        for keys in POD_ROOTS {
            let root = keys.iter().fold(object.clone(), |field, key| field.get(*key));
            let spec = root.get("spec");
            if spec.get("containers").is_set()? {
                return Ok(Self { root, spec });
            }
        }
        Err(object.get("spec").get("containers").error("it is missing, and this policy is for Pods"))
    }

    /// Labels, annotations and the rest of the metadata.
    pub fn metadata(&self) -> Field<'r> {
        self.root.get("metadata")
    }

    /// The PodSpec.
    pub fn spec(&self) -> &Field<'r> {
        &self.spec
    }

    /// Every container: init, then app, then ephemeral.
    pub fn containers(&self) -> Result<Vec<Container<'r>>> {
        let mut containers = Vec::new();
        for role in [Role::Init, Role::App, Role::Ephemeral] {
            for field in self.spec.get(role.key()).items()? {
                let name = field.get("name").str()?.unwrap_or_default();
                containers.push(Container { field, name, role });
            }
        }
        Ok(containers)
    }

    /// Whether `spec.os.name` is `windows`, where many Linux settings are illegal.
    pub fn is_windows(&self) -> Result<bool> {
        Ok(self.spec.get("os").get("name").str()? == Some("windows"))
    }
}

/// Which of a Pod's lists a container is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// `initContainers`, which includes native sidecars.
    Init,
    /// `containers`.
    App,
    /// `ephemeralContainers`, which `kubectl debug` adds.
    Ephemeral,
}

impl Role {
    /// The list's key in the PodSpec.
    pub fn key(self) -> &'static str {
        match self {
            Self::Init => "initContainers",
            Self::App => "containers",
            Self::Ephemeral => "ephemeralContainers",
        }
    }
}

/// One container. It is a [`Field`] too, so `container.get("image")` works, and in a message it
/// reads `container "web"` or `init container "migrate"`.
#[derive(Clone)]
pub struct Container<'r> {
    field: Field<'r>,
    name: &'r str,
    role: Role,
}

impl<'r> Container<'r> {
    /// The container's name.
    pub fn name(&self) -> &'r str {
        self.name
    }

    /// Which list it is in.
    pub fn role(&self) -> Role {
        self.role
    }
}

impl<'r> Deref for Container<'r> {
    type Target = Field<'r>;

    fn deref(&self) -> &Field<'r> {
        &self.field
    }
}

impl fmt::Display for Container<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = match self.role {
            Role::Init => "init ",
            Role::App => "",
            Role::Ephemeral => "ephemeral ",
        };
        write!(f, "{role}container \"{}\"", self.name)
    }
}
