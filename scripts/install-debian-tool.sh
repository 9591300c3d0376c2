#!/usr/bin/env bash
# install-debian-tool.sh PROGRAM PACKAGE...: unpacks a program into the user's cache, from the first of these Debian
# packages that holds it, for install-tools.sh. It needs no root and starts no service.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

program=$1
shift
advice="Put it on the PATH as $program."
if ! have apt-get || ! have dpkg; then
  fail "$program is missing, and there is no apt-get to fetch it." "$advice"
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
echo "Installing $program into $tools_prefix" >&2
for package; do
  apt-get download -qq "$package" 2>>errors || continue
  dpkg -x "$package"_*.deb unpacked
  if [[ -x unpacked/usr/bin/$program ]]; then
    install -D "unpacked/usr/bin/$program" "$tools_prefix/bin/$program"
    exit
  fi
done
fail "$(cat errors)" "$program is missing, and apt-get could not fetch it. Run apt-get update, and then this again." "Or: $advice"
