# shellcheck shell=bash disable=SC2034
# Shared by the other scripts. The toolchain crate and the test harness look in the same folders.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/stile
rust_prefix=$cache/rust
tools_prefix=$cache/tools
wasm_target=wasm32-unknown-unknown

have() {
  command -v "$1" >/dev/null
}

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

has_python() {
  python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null
}

has_node() {
  have npm && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null
}

# has_wasm_target RUSTC
has_wasm_target() {
  [[ -d $("$1" --print target-libdir --target "$wasm_target" 2>/dev/null) ]]
}

# conda_install PREFIX PACKAGE...: fails if there is no conda client, or if it cannot get them.
conda_install() {
  local prefix=$1 action=create client
  shift
  [[ -d $prefix/conda-meta ]] && action=install
  for client in micromamba mamba conda; do
    if have "$client"; then
      echo "Installing $* from conda-forge into $prefix" >&2
      "$client" "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
      return
    fi
  done
  return 1
}
