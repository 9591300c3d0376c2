//! A request as Kyverno's filters see it. Each part is read when it is first needed.

use std::cell::OnceCell;

use stile_policy::{Error, Field, Operation, Query, Result, Review};
use stile_values::Node;

use super::kind::Kind;
use super::roles::Roles;

pub struct Request<'r> {
    review: &'r Review<'r>,
    roles: OnceCell<Result<Roles>>,
    namespace_labels: OnceCell<Result<Node<'r>>>,
}

impl<'r> Request<'r> {
    pub fn new(review: &'r Review<'r>) -> Self {
        Self { review, roles: OnceCell::new(), namespace_labels: OnceCell::new() }
    }

    /// The requester's Roles in all namespaces, each as `namespace:name`.
    pub fn roles(&self) -> Result<&[String]> {
        Ok(&self.bound()?.roles)
    }

    /// The ClusterRoles that the requester has in the whole cluster, or in the request's namespace.
    pub fn cluster_roles(&self) -> Result<&[String]> {
        Ok(&self.bound()?.cluster_roles)
    }

    fn bound(&self) -> Result<&Roles> {
        let find = || self.requester().and_then(|(user, groups)| Roles::of(self.review, user, &groups));
        self.roles.get_or_init(find).as_ref().map_err(Error::clone)
    }

    pub(crate) fn field(&self, key: &'static str) -> Field<'r> {
        self.review.request().get(key)
    }

    pub(super) fn requester(&self) -> Result<(&'r str, Vec<&'r str>)> {
        let info = self.field("userInfo");
        Ok((text(&info.get("username"))?, info.get("groups").strings()?))
    }

    pub(super) fn kind(&self) -> Result<Kind<'r>> {
        let triple = |key: &'static str| -> Result<[&'r str; 3]> {
            let field = self.field(key);
            Ok([text(&field.get("group"))?, text(&field.get("version"))?, text(&field.get(key))?])
        };
        Ok(Kind { own: triple("kind")?, resource: triple("resource")?, subresource: text(&self.field("subResource"))? })
    }

    pub(super) fn is_for_namespace(&self) -> Result<bool> {
        Ok(text(&self.field("kind").get("kind"))? == "Namespace")
    }

    pub(super) fn metadata(&self, key: &'static str) -> Result<Field<'r>> {
        let is_deleted = self.review.operation()? == Operation::Delete;
        Ok(if is_deleted { self.review.old_object() } else { self.review.object() }.get("metadata").get(key))
    }

    pub(super) fn name(&self) -> Result<&'r str> {
        for key in ["name", "generateName"] {
            if let Some(name) = self.metadata(key)?.str()?.filter(|name| !name.is_empty()) {
                return Ok(name);
            }
        }
        text(&self.field("name"))
    }

    /// A Namespace counts as being in itself.
    pub(super) fn namespace(&self) -> Result<&'r str> {
        if self.is_for_namespace()? { self.name() } else { text(&self.field("namespace")) }
    }

    /// None for a cluster-scoped object.
    pub(super) fn namespace_labels(&self) -> Result<Node<'r>> {
        let find = || {
            let Some(name) = self.review.namespace()? else { return Ok(Node::NULL) };
            let found = self.review.lookup(&Query::of("Namespace").name(name).fields(&["/metadata/labels"]))?;
            let namespace = found.first().ok_or_else(|| Error::new(format!("the Namespace {name} is unknown")))?;
            namespace.get("metadata").get("labels").raw()
        };
        self.namespace_labels.get_or_init(find).clone()
    }
}

fn text<'r>(field: &Field<'r>) -> Result<&'r str> {
    Ok(field.str()?.unwrap_or_default())
}
