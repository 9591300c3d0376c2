#!/usr/bin/env bash
# For `make fuzz`: runs each target on its seeds, and on a thousand mutations of them that are the same every time.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/fuzz-seeds.sh

rm -rf target/fuzz/seeds
for target in "${fuzz_targets[@]}"; do
  seeds=target/fuzz/seeds/$target
  write_seeds "$target" "$seeds"
  printf '%s: ' "$target"
  STILE_FUZZ=$target target/debug/stile-fuzz --mutations 1000 --failure "target/fuzz/$target-failure" "$seeds"/*
done
