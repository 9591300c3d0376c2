#!/usr/bin/env bash
# Unpacks Debian's docker-registry into the user's cache, for install-tools.sh. It needs no root and starts no service.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

advice="Put the distribution project's \`registry\` program on the PATH as docker-registry."
if ! have apt-get || ! have dpkg; then
  fail "docker-registry is missing, and there is no apt-get to fetch it." "$advice"
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
echo "Installing docker-registry into $tools_prefix" >&2
apt-get download -qq docker-registry ||
  fail "docker-registry is missing, and apt-get could not fetch it. Run apt-get update, and then this again." "Or: $advice"
dpkg -x docker-registry_*.deb unpacked
install -D unpacked/usr/bin/docker-registry "$tools_prefix/bin/docker-registry"
