#!/usr/bin/env bash
# Usage: scripts/fuzz.sh SECONDS [TARGET...]. Needs cargo-fuzz and a C++ compiler. What it learns stays in target/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/fuzz-seeds.sh

seconds=${1:?say how many seconds each target gets}
shift
(($#)) || set -- "${fuzz_targets[@]}"

for target; do
  corpus=target/fuzz/corpus/$target
  write_seeds "$target" "$corpus"
  # The parsers have no unsafe code, so no sanitizer is needed, and nor is a nightly compiler.
  STILE_FUZZ=$target cargo fuzz run --sanitizer none --codegen-units 16 --target-dir target/fuzz stile-fuzz "$corpus" -- \
    -max_total_time="$seconds" -timeout=10 -artifact_prefix="target/fuzz/$target-" -verbosity=0 -print_final_stats=1
done
