#!/usr/bin/env bash
# Packs the built binary as dist/stile-VERSION-OS-ARCH.tar.gz.
set -euo pipefail
cd "$(dirname "$0")/.."

version=$(target/release/stile --version)
name=stile-${version##* }-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

mkdir -p dist "$staging/$name"
cp target/release/stile LICENSE README.md "$staging/$name"
tar -czf "dist/$name.tar.gz" -C "$staging" "$name"
echo "dist/$name.tar.gz"
