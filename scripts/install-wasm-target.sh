#!/usr/bin/env bash
# Makes sure that some Rust compiler can build policies: one already here, else by rustup, else from conda-forge.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

conda_rust=1.96.0

ready() {
  has_wasm_target "${RUSTC:-rustc}" || has_wasm_target "$rust_prefix/bin/rustc"
}

have cargo || fail "Rust is not installed. Install it with rustup, and run this again."
ready && exit
have rustup && rustup target add "$wasm_target" && ready && exit
conda_install "$rust_prefix" "rust=$conda_rust" "rust-std-$wasm_target=$conda_rust" && ready && exit
fail "Policies need Rust's $wasm_target target, and it could not be installed." \
  "Add it with 'rustup target add $wasm_target', or install micromamba, mamba or conda and run this again."
