//! The built-in policies, compiled from `engines/` and `policies/`, and embedded. They run as any other module does.

/// Each built-in's name and component, in order of name.
pub static COMPONENTS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/components.rs"));

/// The component that `builtin:<name>` means.
pub fn component(name: &str) -> Option<&'static [u8]> {
    COMPONENTS.iter().find(|(known, _)| *known == name).map(|(_, bytes)| *bytes)
}
