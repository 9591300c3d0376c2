//! What a team's `WasmPolicy` may not do. Whoever writes one is trusted with its namespace, and no more.

use crate::{Capabilities, ConfigSpec, Invalid, KindPattern, Limits, ModuleRef, PolicySpec};

/// Room for a Python component. Compiling takes many times a module's size in memory.
pub const MAX_MODULE_BYTES: usize = 48 << 20;
pub const MAX_POLICIES_PER_NAMESPACE: usize = 20;

/// Groups and kinds that a team's policy never sees. Besides Secrets, they are how an administrator
/// governs the namespace and drains a node, and a mutator would rewrite them with the administrator's rights.
pub const HIDDEN_KINDS: [(&str, &str); 11] = [
    ("", "Binding"),
    ("", "LimitRange"),
    ("", "Namespace"),
    ("", "ResourceQuota"),
    ("", "Secret"),
    ("networking.k8s.io", "NetworkPolicy"),
    ("openreports.io", "Report"),
    ("policy", "Eviction"),
    ("rbac.authorization.k8s.io", "Role"),
    ("rbac.authorization.k8s.io", "RoleBinding"),
    (crate::GROUP, "WasmPolicy"),
];

pub(crate) fn confine(spec: &PolicySpec) -> Result<(), Invalid> {
    const OWN_NAMESPACE: &str = "a WasmPolicy applies to its own namespace alone";
    let (matching, most) = (&spec.matching, Limits::default());
    let names_hidden = |pattern: &KindPattern| {
        pattern.kind.is_some() && HIDDEN_KINDS.iter().any(|(group, kind)| pattern.matches(group, kind))
    };
    let hidden = format!("a WasmPolicy sees none of these kinds: {}", HIDDEN_KINDS.map(|(_, kind)| kind).join(", "));
    let Capabilities { lookup, write, .. } = spec.capabilities.clone();
    let has_others = spec.capabilities != Capabilities { lookup, write, ..Capabilities::default() };
    let refusals = [
        (has_others, "capabilities", "a WasmPolicy gets no capability but write and lookup"),
        (spec.reinvocation_policy.is_some(), "reinvocationPolicy", "a WasmPolicy cannot choose when it runs"),
        (!spec.mode_overrides.is_empty(), "modeOverrides", OWN_NAMESPACE),
        (!matching.namespaces.is_empty(), "match/namespaces", OWN_NAMESPACE),
        (!matching.exclude_namespaces.is_empty(), "match/excludeNamespaces", OWN_NAMESPACE),
        (!matching.namespace_selector.is_empty(), "match/namespaceSelector", OWN_NAMESPACE),
        (matching.kinds.iter().any(names_hidden), "match/kinds", &hidden),
        (spec.limits.time > most.time, "limits/time", "the limit for a WasmPolicy is 1s"),
        (spec.limits.memory > most.memory, "limits/memory", "the limit for a WasmPolicy is 64Mi"),
    ];
    match refusals.into_iter().find(|(applies, ..)| *applies) {
        Some((_, field, problem)) => Err(Invalid::new(format!("/spec/{field}"), problem)),
        None => Ok(()),
    }
}

/// Refuses a module or a kind that the StileConfig does not open to teams.
pub fn check(spec: &PolicySpec, config: &ConfigSpec) -> Result<(), Invalid> {
    let is_open = |own: &&KindPattern| {
        let covers = |open: &KindPattern| open.kind == own.kind && (open.group.is_none() || open.group == own.group);
        config.team_writable_kinds.iter().any(covers)
    };
    for (field, kinds) in [("write", &spec.capabilities.write), ("lookup", &spec.capabilities.lookup)] {
        if let Some(kind) = kinds.iter().find(|own| !is_open(own)) {
            let listed = listed(&config.team_writable_kinds);
            let problem = format!("{kind} is not among the StileConfig's teamWritableKinds, which lists {listed}");
            return Err(Invalid::new(format!("/spec/capabilities/{field}"), problem));
        }
    }
    check_registry(spec, config)
}

fn listed(entries: &[impl ToString]) -> String {
    let entries: Vec<String> = entries.iter().map(ToString::to_string).collect();
    if entries.is_empty() { "none".to_owned() } else { entries.join(", ") }
}

fn check_registry(spec: &PolicySpec, config: &ConfigSpec) -> Result<(), Invalid> {
    match &spec.module {
        ModuleRef::Oci(image) if !config.team_registries.iter().any(|prefix| prefix.matches(image)) => {
            let listed = listed(&config.team_registries);
            let problem =
                format!("a WasmPolicy pulls only from the StileConfig's teamRegistries, which lists {listed}");
            Err(Invalid::new("/spec/module", problem))
        }
        _ => Ok(()),
    }
}
