use std::cell::RefCell;

use serde::Serialize;
use serde_json::Value;
use stile_values::usage::Measure;
use stile_values::{Doc, Edit, Node, Quantity, diff, pointer};

use crate::{Field, Image, Pod, Query, Result};

/// The `review` resource of the WIT, or its stand-in in a unit test.
pub(crate) trait Host {
    fn flat(&self, pointer: &str) -> Option<Vec<u8>>;
    fn violation(&self, rule: &str, path: &str, message: &str);
    fn rests_on(&self, json: &str);
    fn set(&self, path: &str, json: &str);
    fn insert(&self, path: &str, json: &str);
    fn remove(&self, path: &str);
    fn lookup(&self, query: &str) -> Result<Vec<u8>>;
    fn verify_image(&self, image: &str, signers: &str) -> Result<Result<String, String>>;
    fn attestations(&self, image: &str, signers: &str) -> Result<Result<String, String>>;
    fn image_metadata(&self, image: &str) -> Result<Result<String, String>>;
    fn schema(&self, path: &str) -> Option<String>;
    fn schema_of(&self, api_version: &str, kind: &str, path: &str) -> Option<String>;
    fn authorize(&self, spec: &str) -> Result<String>;
    fn time_zone(&self, name: &str) -> Option<Vec<u8>>;
    fn audit_annotation(&self, key: &str, value: &str);
    fn log(&self, message: &str);
}

/// What a request does to its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// There is an object and no old object.
    Create,
    /// There are both.
    Update,
    /// There is only the old object.
    Delete,
    /// The object holds the options of an `exec`, `attach` or the like.
    Connect,
}

/// The parts of a request that a violation rests on, as JSON Pointers such as `/object/spec/replicas`, in which `*`
/// stands for every item or entry. An UPDATE may keep a stored object's violation only if it changes none of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Basis {
    /// The rule looks at these values, and all that is in them.
    pub values: Vec<String>,
    /// The rule asks only whether anything is here.
    pub presence: Vec<String>,
}

/// One admission request, and the means to answer it.
///
/// Changes apply once the hook has returned, in the order in which they were made. Reading always
/// gives the object as it came.
pub struct Review<'h> {
    host: &'h dyn Host,
    fetched: RefCell<Vec<(String, Node<'static>)>>,
}

impl<'h> Review<'h> {
    pub(crate) fn new(host: &'h dyn Host) -> Self {
        Self { host, fetched: RefCell::default() }
    }

    pub(crate) fn fetch(&self, address: String) -> Node<'static> {
        let mut fetched = self.fetched.borrow_mut();
        if let Some((_, node)) = fetched.iter().find(|(known, _)| *known == address) {
            return *node;
        }
        // Leaked, since the host resets the whole memory after this request.
        let node = self.host.flat(&address).map_or(Node::NULL, |bytes| Node::from_flat(bytes.leak()));
        fetched.push((address, node));
        node
    }

    /// The object being admitted. It is absent on DELETE.
    pub fn object(&self) -> Field<'_> {
        Field::root(self, "/object")
    }

    /// The stored object, on UPDATE and DELETE.
    pub fn old_object(&self) -> Field<'_> {
        Field::root(self, "/oldObject")
    }

    /// The whole AdmissionRequest, for fields such as `userInfo`, `subResource` and `dryRun`.
    pub fn request(&self) -> Field<'_> {
        Field::root(self, "")
    }

    /// The object as a Pod. If the policy was matched to a workload itself, its pod template.
    pub fn pod(&self) -> Result<Pod<'_>> {
        Pod::of(self.object())
    }

    /// What the request does.
    pub fn operation(&self) -> Result<Operation> {
        let field = self.request().get("operation");
        match field.str()? {
            Some("CREATE") => Ok(Operation::Create),
            Some("UPDATE") => Ok(Operation::Update),
            Some("DELETE") => Ok(Operation::Delete),
            Some("CONNECT") => Ok(Operation::Connect),
            _ => Err(field.error("the operation is unknown")),
        }
    }

    /// The request's namespace, which the object's own metadata may lack.
    pub fn namespace(&self) -> Result<Option<&str>> {
        Ok(self.request().get("namespace").str()?.filter(|name| !name.is_empty()))
    }

    /// The objects of the cluster that match, by namespace and then name. The policy must have the
    /// kind among its [`capabilities`](crate::Policy::capabilities), and the operator allow it.
    pub fn lookup(&self, query: &Query<'_>) -> Result<Vec<Field<'_>>> {
        let found = self.host.lookup(&serde_json::to_string(query)?)?;
        Ok(Node::from_flat(found.leak()).items().map(Field::found).collect())
    }

    /// The total of each measure over the objects that [`Self::lookup`] would find. The host keeps running sums, so
    /// without a name or labels in the query this is quick however many objects there are.
    pub fn sum(&self, query: &Query<'_>, measures: &[Measure]) -> Result<Vec<Quantity>> {
        let mut sums = Vec::with_capacity(measures.len());
        for query in query.clone().summing(measures) {
            for total in self.lookup(&query)? {
                sums.push(total.quantity()?.unwrap_or_default());
            }
        }
        Ok(sums)
    }

    /// The digest of `image` if one of `signers` has signed it, or else why it is refused. `signers`
    /// has the shape of a policy's `spec.verify`. This needs the capability `imageSignatures`.
    pub fn verify_image(&self, image: &Image, signers: impl Serialize) -> Result<Result<String, String>> {
        self.host.verify_image(&image.to_string(), &serde_json::to_string(&signers)?)
    }

    /// The `digest` of `image` and the in-toto `statements` that one of `signers` has made about it, or else why it
    /// is refused. This needs the capability `imageSignatures`.
    pub fn attestations(&self, image: &Image, signers: impl Serialize) -> Result<Result<Doc, String>> {
        parsed(self.host.attestations(&image.to_string(), &serde_json::to_string(&signers)?)?)
    }

    /// The `digest`, `index`, `manifest` and `config` of `image`, or else why its registry has none. This needs the
    /// capability `imageMetadata`.
    pub fn image_metadata(&self, image: &Image) -> Result<Result<Doc, String>> {
        parsed(self.host.image_metadata(&image.to_string())?)
    }

    /// How the field at `path`, a JSON Pointer into the object, is merged, as `wit/policy.wit` specifies. None if
    /// the object's kind has no known schema.
    pub fn schema(&self, path: &str) -> Option<Doc> {
        Doc::parse(self.host.schema(path)?).ok()
    }

    /// As [`Self::schema`], for an object of another kind.
    pub fn schema_of(&self, api_version: &str, kind: &str, path: &str) -> Option<Doc> {
        Doc::parse(self.host.schema_of(api_version, kind, path)?).ok()
    }

    /// The `status` of a SubjectAccessReview with this `spec`. This needs the capability `authorizer`.
    pub fn authorize(&self, spec: impl Serialize) -> Result<Value> {
        Ok(serde_json::from_str(&self.host.authorize(&serde_json::to_string(&spec)?)?)?)
    }

    /// The rules of an IANA time zone in the TZif format, if there is such a zone.
    pub fn time_zone(&self, name: &str) -> Option<Vec<u8>> {
        self.host.time_zone(name)
    }

    /// Adds to the request's entry in the API server's audit log, whatever the verdict.
    pub fn audit_annotation(&self, key: &str, value: &str) {
        self.host.audit_annotation(key, value);
    }

    /// Reports that `field` breaks `rule`. The message should say what to change.
    pub fn violation(&self, rule: &str, field: &Field<'_>, message: impl AsRef<str>) {
        self.host.violation(rule, &field.path(), message.as_ref());
    }

    /// Says what the violations that follow rest on. Unless told, the host takes that to be all that was read.
    pub fn rests_on(&self, basis: &Basis) -> Result {
        self.host.rests_on(&serde_json::to_string(basis)?);
        Ok(())
    }

    /// Sets `field`, making any missing parents.
    pub fn set(&self, field: &Field<'_>, value: impl Serialize) -> Result {
        self.host.set(&field.path(), &serde_json::to_string(&value)?);
        Ok(())
    }

    /// Sets `field` unless it is set.
    pub fn set_default(&self, field: &Field<'_>, value: impl Serialize) -> Result {
        if field.is_set()? { Ok(()) } else { self.set(field, value) }
    }

    /// Adds to the end of `list`, making the list if it is absent.
    pub fn append(&self, list: &Field<'_>, value: impl Serialize) -> Result {
        self.host.set(&pointer::join(&list.path(), "-"), &serde_json::to_string(&value)?);
        Ok(())
    }

    /// Adds to `list` before `index`. That shifts later items, so change those first.
    pub fn insert(&self, list: &Field<'_>, index: usize, value: impl Serialize) -> Result {
        self.host.insert(&pointer::join(&list.path(), &index.to_string()), &serde_json::to_string(&value)?);
        Ok(())
    }

    /// Removes `field` if it is set. That shifts later items of a list, so go from the last.
    pub fn remove(&self, field: &Field<'_>) -> Result {
        if field.is_set()? {
            self.host.remove(&field.path());
        }
        Ok(())
    }

    /// Makes the changes that turn the object, as it came, into `changed`.
    pub fn set_object(&self, changed: Node<'_>) -> Result {
        for op in diff(self.object().raw()?, changed) {
            match op.into() {
                Edit::Set { path, value } => self.host.set(&path, &value.root().to_json()),
                Edit::Insert { path, value } => self.host.insert(&path, &value.root().to_json()),
                Edit::Remove { path } => self.host.remove(&path),
            }
        }
        Ok(())
    }

    /// Writes a line to the host's log.
    pub fn log(&self, message: impl AsRef<str>) {
        self.host.log(message.as_ref());
    }
}

fn parsed(answer: Result<String, String>) -> Result<Result<Doc, String>> {
    match answer {
        Ok(json) => Ok(Ok(Doc::parse(json).map_err(crate::Error::new)?)),
        Err(reason) => Ok(Err(reason)),
    }
}
