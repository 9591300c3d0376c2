#!/usr/bin/env bash
# Runs Clippy on the SDK, the policies and their libraries as WebAssembly, since a native build leaves out their guest code.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

packages=(--package stile-policy)
for manifest in {engines,lib,policies,tests/policies}/*/Cargo.toml; do
  packages+=(--package "$(sed -n 's/^name = "\(.*\)"$/\1/p' "$manifest")")
done

clippy=(cargo clippy)
if ! has_wasm_target "${RUSTC:-rustc}"; then
  # By its path, as Cargo would prefer rustup's.
  clippy=(env -u CARGO "PATH=$rust_prefix/bin:$PATH" "RUSTC=$rust_prefix/bin/rustc" "$rust_prefix/bin/cargo-clippy" clippy)
fi

# Where the build scripts compile the policies, so that their macros are not compiled again.
"${clippy[@]}" --locked --profile guest --target "$wasm_target" --target-dir target/debug/guests \
  "${packages[@]}" -- -D warnings
