//! Other projects' policies, and the interpreters that run them.

mod admission_policy;
mod gatekeeper;
mod kubewarden;
mod kubewarden_images;
mod kubewarden_modes;
mod kyverno;
mod kyverno_cel;
mod kyverno_cel_writes;
mod kyverno_cli;
mod kyverno_exceptions;
mod kyverno_images;
mod kyverno_rules;
mod kyverno_suites;
mod kyverno_writes;
mod mutation;
