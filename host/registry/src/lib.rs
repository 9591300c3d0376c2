//! Policy modules in OCI registries.
