//! The settings as they are written, and as a range for each resource.

use std::collections::{BTreeMap, BTreeSet};

use stile_policy::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
#[schemars(with = "Written")]
pub struct Settings(pub Vec<Range>);

/// All that is asked of one resource.
pub struct Range {
    pub resource: String,
    pub default_limit: Option<Quantity>,
    pub default_request: Option<Quantity>,
    pub min: Option<Quantity>,
    pub max: Option<Quantity>,
    pub max_ratio: Option<Quantity>,
    pub requires_request: bool,
    pub requires_limit: bool,
}

type Amounts = BTreeMap<String, Quantity>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Written {
    /// The limit of a container that sets none, raised to its request if that is higher. Falls back to `max`.
    default: Amounts,
    /// The request of a container that sets none, never above its limit. Falls back to `default`, `max`, then `min`.
    default_request: Amounts,
    /// The least that a container may request.
    min: Amounts,
    /// The highest limit that a container may have.
    max: Amounts,
    /// How many times its request a container's limit may be.
    max_limit_request_ratio: Amounts,
    /// What each container must set: a list such as `[requests.cpu, limits.memory]`, a map such as
    /// `{requests: [cpu], limits: [memory]}`, or `true` for both of cpu and memory.
    require: Option<Require>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "require: write true, a list such as [requests.cpu], or a map such as {requests: [cpu]}")]
enum Require {
    CpuAndMemory(bool),
    Paths(Vec<String>),
    Lists(Required),
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Required {
    /// The resources that need a request.
    requests: Vec<String>,
    /// The resources that need a limit.
    limits: Vec<String>,
}

impl Require {
    fn into_lists(self) -> Result<Required> {
        let mut lists = Required::default();
        match self {
            Self::Lists(written) => lists = written,
            Self::CpuAndMemory(false) => {}
            Self::CpuAndMemory(true) => {
                lists.requests = vec!["cpu".into(), "memory".into()];
                lists.limits = lists.requests.clone();
            }
            Self::Paths(paths) => {
                for path in paths {
                    match path.split_once('.') {
                        Some(("requests", resource)) => lists.requests.push(resource.into()),
                        Some(("limits", resource)) => lists.limits.push(resource.into()),
                        _ => return Err(Error::new(format!("require: {}", hint_for(&path)))),
                    }
                }
            }
        }
        Ok(lists)
    }
}

fn is_resource(name: &str) -> bool {
    matches!(name, "cpu" | "memory" | "ephemeral-storage") || name.starts_with("hugepages-") || name.contains('/')
}

/// What to write in the place of an entry of `require` that starts with neither `requests.` nor `limits.`.
fn hint_for(path: &str) -> String {
    let short = path.strip_prefix("resources.").unwrap_or(path);
    let (side, resource) = short.split_once('.').filter(|(_, resource)| is_resource(resource)).unwrap_or(("", short));
    match side.to_lowercase().get(..3) {
        Some("lim") => format!("write limits.{resource} for {path:?}"),
        Some("req") => format!("write requests.{resource} for {path:?}"),
        _ if is_resource(short) => format!("write requests.{short} or limits.{short}"),
        _ if is_resource(resource) => format!("write requests.{resource} or limits.{resource} for {path:?}"),
        _ => format!("{path:?} is not an entry such as requests.cpu or limits.memory"),
    }
}

impl TryFrom<Written> for Settings {
    type Error = Error;

    fn try_from(mut written: Written) -> Result<Self> {
        let required = written.require.take().map(Require::into_lists).transpose()?.unwrap_or_default();
        let maps = written.rising().map(|(_, amounts)| amounts).into_iter().chain([&written.max_limit_request_ratio]);
        let mut resources = BTreeSet::new();
        resources.extend(maps.flat_map(Amounts::keys).chain(&required.requests).chain(&required.limits));
        let ranges = resources.into_iter().map(|resource| {
            written.check(resource)?;
            Ok(written.range(resource, &required))
        });
        ranges.collect::<Result<_>>().map(Self)
    }
}

impl Written {
    /// The settings whose amounts may not fall from one to the next.
    fn rising(&self) -> [(&str, &Amounts); 4] {
        [("min", &self.min), ("defaultRequest", &self.default_request), ("default", &self.default), ("max", &self.max)]
    }

    fn check(&self, resource: &str) -> Result {
        if !is_resource(resource) {
            let known = "cpu, memory, ephemeral-storage, hugepages-<size> or <domain>/<name>";
            return Err(Error::new(format!("\"{resource}\" is not a resource; write {known}")));
        }
        let mut floor = None;
        for (key, amounts) in self.rising() {
            let Some(&amount) = amounts.get(resource) else { continue };
            if amount < Quantity::ZERO {
                return Err(Error::new(format!("{key}.{resource} is negative")));
            }
            if let Some((lower_key, lower)) = floor.replace((key, amount)).filter(|(_, lower)| *lower > amount) {
                return Err(Error::new(format!(
                    "{lower_key}.{resource} ({lower}) is above {key}.{resource} ({amount})"
                )));
            }
        }
        if self.max_limit_request_ratio.get(resource).is_some_and(|ratio| *ratio < Quantity::from_units(1)) {
            return Err(Error::new(format!("maxLimitRequestRatio.{resource} is below 1")));
        }
        Ok(())
    }

    fn range(&self, resource: &String, required: &Required) -> Range {
        let of = |amounts: &Amounts| amounts.get(resource).copied();
        let (requires_request, requires_limit) =
            (required.requests.contains(resource), required.limits.contains(resource));
        // Bounds stand in for defaults as in a LimitRange, unless that would leave `require` nothing to find.
        let bound = |amounts| of(amounts).filter(|_| !requires_request && !requires_limit);
        let default_limit = of(&self.default).or(bound(&self.max));
        Range {
            resource: resource.clone(),
            default_limit,
            default_request: of(&self.default_request).or(default_limit).or(bound(&self.min)),
            min: of(&self.min),
            max: of(&self.max),
            max_ratio: of(&self.max_limit_request_ratio),
            requires_request,
            requires_limit,
        }
    }
}
