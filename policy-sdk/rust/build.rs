//! Gives every policy that depends on the SDK a small stack.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_ARCH").as_deref() == Ok("wasm32") {
        // The host wipes a policy's whole memory after each evaluation, and Rust's default stack of
        // 1 MiB would make that the main cost. 64 KiB holds recursion to the limit of nesting.
        println!("cargo::rustc-link-arg-cdylib=-zstack-size=65536");
    }
}
