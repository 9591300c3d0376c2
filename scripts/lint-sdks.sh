#!/usr/bin/env bash
# Lints and type-checks the Python and JavaScript SDKs.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

scripts/install-tools.sh ruff mypy eslint tsc
PATH=$tools_prefix/bin:$PATH
cd policy-sdk/python
ruff check --no-cache .
ruff format --no-cache --check .
mypy --cache-dir ../../target/mypy
cd ../js
eslint .
tsc --allowJs --checkJs --noEmit --strict --target es2022 --module nodenext index.js guest.js
