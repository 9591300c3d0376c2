use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::{Answer, Check, Result, Review, Writes, schema};

pub(crate) type Hook<S> = &'static dyn Fn(&S, &Review<'_>) -> Result;
type CheckHook<S> = &'static dyn Fn(&S, &Check<'_>) -> Result<Answer>;
type ReconcileHook<S> = &'static dyn Fn(&S, &Review<'_>) -> Result<Writes>;
type SettingsCheck<S> = &'static dyn Fn(&S) -> Result;
type HooksInUse<S> = &'static dyn Fn(&S) -> Vec<&'static str>;

/// The settings of a policy that takes none.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

/// What [`policy!`](crate::policy) declares, under the name `POLICY`. Each method that returns
/// `Self` is a key of that macro.
pub struct Policy<S: 'static> {
    name: &'static str,
    version: &'static str,
    description: &'static str,
    kinds: &'static [&'static str],
    operations: &'static [&'static str],
    subresources: &'static [&'static str],
    capabilities: &'static [&'static str],
    pub(crate) rules: &'static [(&'static str, &'static str)],
    check_settings: Option<SettingsCheck<S>>,
    #[cfg_attr(not(target_arch = "wasm32"), allow(dead_code, reason = "only the host selects hooks"))]
    pub(crate) hooks_in_use: Option<HooksInUse<S>>,
    pub(crate) mutate: Option<Hook<S>>,
    pub(crate) validate: Option<Hook<S>>,
    pub(crate) check: Option<CheckHook<S>>,
    pub(crate) reconcile: Option<ReconcileHook<S>>,
}

impl<S> Policy<S> {
    #[doc(hidden)]
    pub const fn new(name: &'static str, version: &'static str, description: &'static str) -> Self {
        Self {
            name,
            version,
            description,
            kinds: &["*"],
            operations: &["CREATE", "UPDATE"],
            subresources: &[],
            capabilities: &[],
            rules: &[],
            check_settings: None,
            hooks_in_use: None,
            mutate: None,
            validate: None,
            check: None,
            reconcile: None,
        }
    }

    /// The kinds that it is for, unless the operator says otherwise: `Kind`, `group/Kind` or `*`
    /// (the default). Write `Pod` alone for a Pod rule, and the host applies it to workloads too.
    pub const fn kinds(self, kinds: &'static [&'static str]) -> Self {
        Self { kinds, ..self }
    }

    /// The operations that it is for; `CREATE` and `UPDATE` by default.
    pub const fn operations(self, operations: &'static [&'static str]) -> Self {
        Self { operations, ..self }
    }

    /// The subresources that it sees besides the resource itself, such as `scale`.
    pub const fn subresources(self, subresources: &'static [&'static str]) -> Self {
        Self { subresources, ..self }
    }

    /// What it needs of the host: `imageSignatures`, `authorizer`, `lookup:group/Kind`, or `lookup:*` for
    /// whichever kinds the operator allows. For `check`, also `podPolicies` and `create:group/Kind`.
    pub const fn capabilities(self, capabilities: &'static [&'static str]) -> Self {
        Self { capabilities, ..self }
    }

    /// Each rule's id and what it demands. A violation must name one of these.
    pub const fn rules(self, rules: &'static [(&'static str, &'static str)]) -> Self {
        Self { rules, ..self }
    }

    /// Refuses, at load, settings that have the right types and still make no sense.
    pub const fn check_settings(self, check: SettingsCheck<S>) -> Self {
        Self { check_settings: Some(check), ..self }
    }

    /// Names the hooks, such as `validate`, that these settings have a use for. The host calls no other.
    pub const fn hooks_in_use(self, hooks: HooksInUse<S>) -> Self {
        Self { hooks_in_use: Some(hooks), ..self }
    }

    /// The function that changes objects. Run on its own output, it should change nothing.
    pub const fn mutate(self, hook: Hook<S>) -> Self {
        Self { mutate: Some(hook), ..self }
    }

    /// The function that reports violations.
    pub const fn validate(self, hook: Hook<S>) -> Self {
        Self { validate: Some(hook), ..self }
    }

    /// The function that decides whether a Kueue Workload may start. An error leaves it pending.
    pub const fn check(self, hook: CheckHook<S>) -> Self {
        Self { check: Some(hook), ..self }
    }

    /// The function that says what is to be written to the cluster for a stored object. Each kind that it writes
    /// needs the capability `write:group/Kind`. After an error, nothing is written or deleted.
    pub const fn reconcile(self, hook: ReconcileHook<S>) -> Self {
        Self { reconcile: Some(hook), ..self }
    }
}

impl<S: DeserializeOwned + JsonSchema> Policy<S> {
    #[doc(hidden)]
    pub fn describe(&self) -> String {
        let hooks = [
            self.mutate.map(|_| "mutate"),
            self.validate.map(|_| "validate"),
            self.check.map(|_| "check"),
            self.reconcile.map(|_| "reconcile"),
        ];
        let rules = self.rules.iter().map(|(id, description)| json!({"id": id, "description": description}));
        json!({
            "name": self.name,
            "version": self.version,
            "description": self.description,
            "hooks": hooks.iter().flatten().collect::<Vec<_>>(),
            "rules": rules.collect::<Vec<_>>(),
            "kinds": self.kinds,
            "operations": self.operations,
            "subresources": self.subresources,
            "capabilities": self.capabilities,
            "settings": schema::of::<S>(),
        })
        .to_string()
    }

    pub(crate) fn read_settings(&self, json: &str) -> Result<S> {
        let settings = serde_json::from_str(json).map_err(|error| {
            // The position is in JSON that the host wrote, and would mislead.
            let message = error.to_string();
            crate::Error::new(message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem))
        })?;
        self.check_settings.map_or(Ok(()), |check| check(&settings))?;
        Ok(settings)
    }
}

/// Declares this crate's policy, as the constant `POLICY`, and exports it to the host.
///
/// `settings` comes first, and names a type that derives `Deserialize` and `JsonSchema`. The other
/// keys are the methods of [`Policy`]. Name, version and description come from `Cargo.toml`.
#[macro_export]
macro_rules! policy {
    (settings: $settings:ty $(, $key:ident: $value:expr)* $(,)?) => {
        const POLICY: $crate::Policy<$settings> =
            $crate::Policy::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"), env!("CARGO_PKG_DESCRIPTION"))
                $(.$key(&$value))*;

        // A native build exports nothing, and would call the whole policy unused.
        #[cfg(not(target_arch = "wasm32"))]
        #[allow(dead_code)]
        const _: $crate::Policy<$settings> = POLICY;

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            struct Exports;

            impl $crate::guest::Declared for Exports {
                type Settings = $settings;
                const POLICY: $crate::Policy<$settings> = POLICY;
            }

            $crate::guest::described::export!(Exports with_types_in $crate::guest::described);
            $($crate::export_hook!($key);)*
        };
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_hook {
    (mutate) => {
        $crate::guest::mutating::export!(Exports with_types_in $crate::guest::mutating);
    };
    (validate) => {
        $crate::guest::validating::export!(Exports with_types_in $crate::guest::validating);
    };
    (check) => {
        $crate::guest::checking::export!(Exports with_types_in $crate::guest::checking);
    };
    (reconcile) => {
        $crate::guest::reconciling::export!(Exports with_types_in $crate::guest::reconciling);
    };
    ($other:ident) => {};
}
