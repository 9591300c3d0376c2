#!/usr/bin/env bash
# The steps of action.yml.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
built=$RUNNER_TEMP/stile-action/stile

# A branch or a tag can move, so the cache's key is made of the source itself.
identify() {
  local digest
  digest=$(cd "$root" && {
    getconf GNU_LIBC_VERSION
    find Cargo.toml Cargo.lock engines host lib policies policy-sdk wit -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum
  } | sha256sum)
  printf '%s\n' "key=stile-$(uname -m)-${digest%% *}" "binary=$built" >>"$GITHUB_OUTPUT"
}

build() {
  env -u CARGO_TARGET_DIR make -C "$root" build
  install -D "$root/target/release/stile" "$built"
}

# add PREFIX TEXT: an argument for each line of TEXT that is not blank.
add() {
  local line
  while read -r line; do
    [[ -z $line ]] || arguments+=("$1$line")
  done <<<"${2//$'\r'/}"
}

check() {
  local stile=${INPUT_STILE:-$built} arguments=() code=0
  add --config= "$INPUT_CONFIG"
  add --baseline= "$INPUT_BASELINE"
  add "" "$INPUT_ARGS"
  arguments+=(--)
  add "" "$INPUT_PATHS"

  "$stile" check --output=github "${arguments[@]}" || code=$?
  if [[ -n $INPUT_SARIF_FILE ]]; then
    mkdir -p -- "$(dirname -- "$INPUT_SARIF_FILE")"
    rm -f -- "$INPUT_SARIF_FILE"
    # Code scanning would close the alerts of whatever a partial report leaves out.
    if ((code < 2)); then
      "$stile" check --output=sarif "${arguments[@]}" >"$INPUT_SARIF_FILE" || code=$?
      ((code < 2)) || rm -f -- "$INPUT_SARIF_FILE"
    fi
  fi
  echo "exit-code=$code" >>"$GITHUB_OUTPUT"
  return "$code"
}

case ${1-} in
  identify) identify ;;
  build) build ;;
  check) check ;;
  *)
    echo "usage: $0 identify|build|check" >&2
    exit 2
    ;;
esac
