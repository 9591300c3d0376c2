#!/usr/bin/env bash
# Runs shellcheck on every script.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

scripts/install-tools.sh shellcheck
PATH=$tools_prefix/bin:$PATH shellcheck scripts/*.sh .ci/run
