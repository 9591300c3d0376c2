//! The component's side of the WIT. Only `policy!` uses this module.

#![allow(missing_docs, unsafe_code, reason = "generated bindings")]

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::panic::PanicHookInfo;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use self::imports::stile::policy::{admission, loading};
use crate::policy::Hook;
use crate::review::Host;
use crate::{Check, Policy, Review};

pub mod imports {
    wit_bindgen::generate!({ world: "imports" });
}

pub mod described {
    wit_bindgen::generate!({
        world: "described",
        with: { "stile:policy/loading@1.0.0": super::loading },
        pub_export_macro: true,
        export_macro_name: "export_described",
    });
    pub use export_described as export;
}

pub mod mutating {
    wit_bindgen::generate!({
        world: "mutating",
        with: { "stile:policy/admission@1.0.0": super::admission },
        pub_export_macro: true,
        export_macro_name: "export_mutating",
    });
    pub use export_mutating as export;
}

pub mod validating {
    wit_bindgen::generate!({
        world: "validating",
        with: { "stile:policy/admission@1.0.0": super::admission },
        pub_export_macro: true,
        export_macro_name: "export_validating",
    });
    pub use export_validating as export;
}

pub mod checking {
    wit_bindgen::generate!({
        world: "checking",
        with: { "stile:policy/admission@1.0.0": super::admission },
        pub_export_macro: true,
        export_macro_name: "export_checking",
    });
    pub use export_checking as export;
}

pub mod reconciling {
    wit_bindgen::generate!({
        world: "reconciling",
        with: { "stile:policy/admission@1.0.0": super::admission },
        pub_export_macro: true,
        export_macro_name: "export_reconciling",
    });
    pub use export_reconciling as export;
}

pub trait Declared {
    type Settings: DeserializeOwned + JsonSchema + 'static;
    const POLICY: Policy<Self::Settings>;
}

thread_local! {
    static SETTINGS: OnceCell<&'static dyn Any> = const { OnceCell::new() };
    /// The review in progress, for the panic hook.
    static CURRENT: Cell<*const admission::Review> = const { Cell::new(std::ptr::null()) };
}

impl<D: Declared> described::exports::stile::policy::describe::Guest for D {
    fn describe() -> String {
        D::POLICY.describe()
    }
}

impl<D: Declared> described::exports::stile::policy::configure::Guest for D {
    fn configure(setup: &loading::Setup) -> Result<(), String> {
        let settings = D::POLICY.read_settings(&setup.settings()).map_err(|error| error.0)?;
        if let Some(hooks) = D::POLICY.hooks_in_use {
            setup.narrow(&serde_json::json!({"hooks": hooks(&settings)}).to_string());
        }
        SETTINGS.with(|slot| _ = slot.set(Box::leak(Box::new(settings))));
        std::panic::set_hook(Box::new(log_panic));
        crate::heap::start_afresh();
        Ok(())
    }
}

impl<D: Declared> mutating::exports::stile::policy::mutate::Guest for D {
    fn mutate(review: &admission::Review) -> Result<(), String> {
        run(D::POLICY.mutate, review)
    }
}

impl<D: Declared> validating::exports::stile::policy::validate::Guest for D {
    fn validate(review: &admission::Review) -> Result<(), String> {
        run(D::POLICY.validate, review)
    }
}

impl<D: Declared> checking::exports::stile::policy::check::Guest for D {
    fn check(review: &admission::Review) -> Result<(), String> {
        with_settings(D::POLICY.check, review, |hook, settings| {
            review.answer(&serde_json::to_string(&hook(settings, &Check::new(review))?)?);
            Ok(())
        })
    }
}

impl<D: Declared> reconciling::exports::stile::policy::reconcile::Guest for D {
    fn reconcile(review: &admission::Review) -> Result<(), String> {
        with_settings(D::POLICY.reconcile, review, |hook, settings| {
            review.answer(&serde_json::to_string(&hook(settings, &Review::new(review))?)?);
            Ok(())
        })
    }
}

fn run<S>(hook: Option<Hook<S>>, review: &admission::Review) -> Result<(), String> {
    with_settings(hook, review, |hook, settings| hook(settings, &Review::new(review)))
}

fn with_settings<H, S: 'static>(
    hook: Option<H>,
    review: &admission::Review,
    call: impl FnOnce(H, &S) -> crate::Result,
) -> Result<(), String> {
    let settings = SETTINGS.with(|slot| slot.get().and_then(|settings| settings.downcast_ref()));
    let (hook, settings) = hook.zip(settings).ok_or("the policy is not configured")?;
    CURRENT.set(review);
    let result = call(hook, settings);
    CURRENT.set(std::ptr::null());
    result.map_err(|error| error.0)
}

/// Without this, a panic reaches the operator as a bare trap.
fn log_panic(panic: &PanicHookInfo<'_>) {
    // SAFETY: the pointer is set only while `with_settings` holds the reference that it came from.
    if let Some(review) = unsafe { CURRENT.get().as_ref() } {
        review.log(&panic.to_string());
    }
}

impl Host for admission::Review {
    fn flat(&self, pointer: &str) -> Option<Vec<u8>> {
        self.flat(pointer)
    }

    fn violation(&self, rule: &str, path: &str, message: &str) {
        self.violation(rule, path, message);
    }

    fn rests_on(&self, json: &str) {
        self.rests_on(json);
    }

    fn set(&self, path: &str, json: &str) {
        self.set(path, json);
    }

    fn insert(&self, path: &str, json: &str) {
        self.insert(path, json);
    }

    fn remove(&self, path: &str) {
        self.remove(path);
    }

    fn lookup(&self, query: &str) -> crate::Result<Vec<u8>> {
        Ok(self.lookup_flat(query))
    }

    fn verify_image(&self, image: &str, signers: &str) -> crate::Result<Result<String, String>> {
        Ok(self.verify_image(image, signers))
    }

    fn attestations(&self, image: &str, signers: &str) -> crate::Result<Result<String, String>> {
        Ok(self.attestations(image, signers))
    }

    fn image_metadata(&self, image: &str) -> crate::Result<Result<String, String>> {
        Ok(self.image_metadata(image))
    }

    fn schema(&self, path: &str) -> Option<String> {
        self.schema(path)
    }

    fn schema_of(&self, api_version: &str, kind: &str, path: &str) -> Option<String> {
        self.schema_of(api_version, kind, path)
    }

    fn authorize(&self, spec: &str) -> crate::Result<String> {
        Ok(self.authorize(spec))
    }

    fn time_zone(&self, name: &str) -> Option<Vec<u8>> {
        self.time_zone(name)
    }

    fn audit_annotation(&self, key: &str, value: &str) {
        self.audit_annotation(key, value);
    }

    fn log(&self, message: &str) {
        self.log(message);
    }
}
