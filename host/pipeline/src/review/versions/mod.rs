//! Showing a policy an object in the version that its `match.resourceRules` name.
//!
//! A cluster's API server converts it, and sends a second review, which only such policies see. Elsewhere that
//! review is made here.

mod convert;

use std::collections::BTreeSet;

use stile_api::Hook;
use stile_object::catalog::Catalog;
use stile_object::{Head, Request, kinds};

use super::{Review, Subject};
use crate::{Failure, FailureKind, LoadedPolicy};

/// Events are one resource, in two groups.
const EVENT_GROUPS: [&str; 2] = ["", "events.k8s.io"];

/// A resource, in one version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VersionedResource {
    pub group: String,
    pub version: String,
    pub resource: String,
}

impl VersionedResource {
    /// That of the object in the request.
    fn of(head: &Head) -> Self {
        Self::at(head, "/resource").unwrap_or_else(|| Self {
            group: head.group.clone(),
            version: head.version.clone(),
            resource: kinds::plural(&head.kind),
        })
    }

    /// That which the client used, if it is another.
    fn before_conversion(head: &Head) -> Option<Self> {
        let differs = head.field("/requestResource") != head.field("/resource");
        differs.then(|| Self::at(head, "/requestResource")).flatten()
    }

    fn at(head: &Head, path: &str) -> Option<Self> {
        let field = head.field(path)?;
        let text = |key: &str| field.str_at(key).map(str::to_owned);
        Some(Self {
            group: text("/group").unwrap_or_default(),
            version: text("/version").unwrap_or_else(|| head.version.clone()),
            resource: text("/resource")?,
        })
    }

    fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.clone() } else { format!("{}/{}", self.group, self.version) }
    }
}

impl LoadedPolicy {
    fn reads_as_sent(&self, sent: &VersionedResource) -> bool {
        let rules = &self.spec.matching.resource_rules;
        rules.is_empty()
            || rules.iter().any(|rule| rule.names(&sent.group, &sent.resource) && rule.has_version(&sent.version))
    }

    /// The version in which it reads what a client sends, if that is another: the first that it lists of those served.
    pub fn conversion_of(&self, sent: &VersionedResource, catalog: &Catalog) -> Option<VersionedResource> {
        if self.reads_as_sent(sent) {
            return None;
        }
        let (own, resource) = ([sent.group.as_str()], &sent.resource);
        let groups: &[&str] = if resource == "events" && EVENT_GROUPS.contains(&own[0]) { &EVENT_GROUPS } else { &own };
        for rule in &self.spec.matching.resource_rules {
            for group in groups.iter().filter(|group| rule.names(group, resource)) {
                let served = catalog.resource(group, resource).map_or(&rule.api_versions, |known| &known.versions);
                if let Some(version) = served.iter().find(|version| rule.has_version(version)) {
                    let (group, version, resource) = ((*group).into(), version.clone(), resource.clone());
                    return Some(VersionedResource { group, version, resource });
                }
            }
        }
        None
    }

    /// Whether its `match.resourceRules` take in a request as it is.
    pub(crate) fn reads_version(&self, head: &Head) -> bool {
        self.reads_as_sent(&VersionedResource::of(head))
    }

    /// Whether its `match.resourceRules` take in a request, in whichever version.
    pub(crate) fn names_resource(&self, head: &Head, catalog: &Catalog) -> bool {
        let sent = VersionedResource::of(head);
        self.reads_as_sent(&sent) || self.conversion_of(&sent, catalog).is_some()
    }
}

/// Which form of the request is being judged.
pub(crate) enum Form {
    AsSent,
    /// From this version.
    Converted(VersionedResource),
    /// The object is still in this version, for this reason.
    Unconverted(VersionedResource, String),
}

impl Review<'_> {
    /// Whether a policy is to judge this form of the request; an error if it should, and cannot.
    pub(crate) fn is_shown(&self, loaded: &LoadedPolicy, head: &Head) -> Result<bool, Failure> {
        if loaded.spec.matching.resource_rules.is_empty() {
            return Ok(matches!(self.form, Form::AsSent));
        }
        let present = VersionedResource::of(head);
        let wanted = |sent| loaded.conversion_of(sent, &self.pipeline.context().catalog());
        let failure = |sent: &VersionedResource, wanted: &VersionedResource, reason: &str| {
            let (sent, wanted) = (sent.api_version(), wanted.api_version());
            Err(Failure::new(FailureKind::Context, format!("it reads {wanted}, and this is {sent}: {reason}")))
        };
        match &self.form {
            Form::AsSent if loaded.has(Hook::Mutate) => match wanted(&present) {
                Some(wanted) => failure(&present, &wanted, "no object is converted for a mutator"),
                None => Ok(loaded.reads_as_sent(&present)),
            },
            Form::AsSent => Ok(loaded.reads_as_sent(&present)),
            Form::Converted(sent) | Form::Unconverted(sent, _)
                if loaded.has(Hook::Mutate) || wanted(sent).as_ref() != Some(&present) =>
            {
                Ok(false)
            }
            Form::Converted(_) => Ok(true),
            Form::Unconverted(sent, reason) => failure(sent, &present, reason),
        }
    }

    /// The versions that validators want, in place of `sent`.
    fn conversions(&self, sent: &VersionedResource) -> BTreeSet<VersionedResource> {
        let catalog = self.pipeline.context().catalog();
        self.pipeline.policies.with_resource_rules().filter_map(|loaded| loaded.conversion_of(sent, &catalog)).collect()
    }

    /// Whether this is a cluster's second review of a request. If so, only the policies that asked for it see it.
    pub(crate) fn take_as_converted(&mut self, head: &Head) -> bool {
        let is_asked_for = |sent: &VersionedResource| {
            self.pipeline.context().catalog().is_live() && self.conversions(sent).contains(&VersionedResource::of(head))
        };
        let Some(sent) = VersionedResource::before_conversion(head).filter(is_asked_for) else { return false };
        self.form = Form::Converted(sent);
        true
    }

    /// Runs the validators that read another version. `is_from_webhook` leaves those to a cluster's API server.
    pub(crate) async fn validate_converted(&mut self, request: &Request, subject: Subject<'_>, is_from_webhook: bool) {
        if self.pipeline.policies.with_resource_rules().next().is_none() {
            return;
        }
        let (sent, catalog) = (VersionedResource::of(&request.head), self.pipeline.context().catalog());
        for wanted in self.conversions(&sent) {
            let known = catalog.resource(&sent.group, &sent.resource);
            // No webhook is registered for a version that is too new for the catalog.
            if is_from_webhook && catalog.is_live() && known.is_some_and(|known| known.has_version(&sent.version)) {
                return;
            }
            let (converted, problem) = convert::request(request, &sent, &wanted, known);
            self.form = match problem {
                None => Form::Converted(sent.clone()),
                Some(problem) => Form::Unconverted(sent.clone(), problem),
            };
            // Boxed, so that the future of every other review stays small.
            Box::pin(self.validate(&converted, subject)).await;
        }
        self.form = Form::AsSent;
    }
}
