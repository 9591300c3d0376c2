#!/usr/bin/env bash
# Refuses a licence that deny.toml does not list, and a second version of a crate.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

scripts/install-tools.sh cargo-deny
PATH=$PATH:$tools_prefix/bin cargo-deny --locked check --hide-inclusion-graph licenses bans sources
