//! Gives every policy that depends on the SDK a small stack.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_ARCH").as_deref() == Ok("wasm32") {
        // Rust's default stack of 1 MiB would be most of a policy's memory. 64 KiB holds recursion to the limit of
        // nesting.
        println!("cargo::rustc-link-arg-cdylib=-zstack-size=65536");
    }
}
