use serde::Serialize;
use serde_json::Value;
use stile_values::usage::Measure;

/// The host's limit for one lookup.
const MAX_MEASURES: usize = 16;

/// Which objects of the cluster [`Review::lookup`](crate::Review::lookup) finds.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
pub struct Query<'q> {
    #[serde(skip_serializing_if = "str::is_empty")]
    kind: &'q str,
    #[serde(skip_serializing_if = "Option::is_none")]
    resource: Option<&'q str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'q str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'q str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<&'q Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    having: Option<Having<'q>>,
    #[serde(rename = "namespaceLabels", skip_serializing_if = "Option::is_none")]
    namespace_labels: Option<&'q Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    except: Option<[(&'q str, &'q str); 1]>,
    fields: &'q [&'q str],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    sum: &'q [Measure],
}

#[derive(Clone, Debug, Serialize)]
struct Having<'q> {
    path: &'q str,
    value: &'q str,
}

impl<'q> Query<'q> {
    /// Every object of `group/Kind`; in the core group, of `Kind`.
    pub fn of(kind: &'q str) -> Self {
        Self { kind, ..Self::default() }
    }

    /// The same by the name of the resource: `group/plural`, or `core/plural`.
    pub fn of_resource(resource: &'q str) -> Self {
        Self { resource: Some(resource), ..Self::default() }
    }

    /// Only those in this namespace.
    pub fn namespace(self, namespace: &'q str) -> Self {
        Self { namespace: Some(namespace), ..self }
    }

    /// Only those in the namespaces that a label selector matches. The policy must be allowed to look up Namespaces.
    pub fn namespace_labels(self, selector: &'q Value) -> Self {
        Self { namespace_labels: Some(selector), ..self }
    }

    /// All but this one, such as the stored version of the object that is being judged.
    pub fn except(self, namespace: &'q str, name: &'q str) -> Self {
        Self { except: Some([(namespace, name)]), ..self }
    }

    /// Only those of this name.
    pub fn name(self, name: &'q str) -> Self {
        Self { name: Some(name), ..self }
    }

    /// Only those that a Kubernetes label selector matches.
    pub fn labels(self, selector: &'q Value) -> Self {
        Self { labels: Some(selector), ..self }
    }

    /// Only those with this string at `path`, a JSON Pointer in which `*` stands for every item. The
    /// host keeps an index, so this is quick however many objects there are.
    pub fn having(self, path: &'q str, value: &'q str) -> Self {
        Self { having: Some(Having { path, value }), ..self }
    }

    /// Only these parts of each object, as such pointers, which saves copying the rest.
    pub fn fields(self, fields: &'q [&'q str]) -> Self {
        Self { fields, ..self }
    }

    /// The lookups whose answers, one after the other, are the totals of `measures`.
    pub(crate) fn summing(self, measures: &'q [Measure]) -> impl Iterator<Item = Self> {
        measures.chunks(MAX_MEASURES).map(move |sum| Self { sum, fields: &[], ..self.clone() })
    }
}
