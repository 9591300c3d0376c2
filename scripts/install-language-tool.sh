#!/usr/bin/env bash
# install-language-tool.sh PROGRAM pip|npm PACKAGE: installs one into the user's cache, for install-tools.sh.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

program=$1 client=$2 package=$3
home=$cache/$client
echo "Installing $package into $home" >&2
if [[ $client == pip ]]; then
  has_python || fail "$program needs Python 3.10 or later, with its venv module (python3-venv on Debian)."
  [[ -x $home/bin/pip ]] || python3 -m venv "$home"
  "$home/bin/pip" install --quiet "$package"
  installed=$home/bin/$program
else
  has_node || fail "$program needs Node.js 20 or later, with npm."
  npm install --prefix "$home" --save-exact --no-audit --no-fund --loglevel=error "$package"
  installed=$home/node_modules/.bin/$program
fi
mkdir -p "$tools_prefix/bin"
ln -sf "$installed" "$tools_prefix/bin/$program"
