#!/usr/bin/env bash
# image.sh [BINARY [ARCHIVE]]: packs the image in the format of `docker save`, with no engine and no base image.
# The same binary and libraries give the same bytes.
set -euo pipefail
scripts=$(dirname "$0")
# shellcheck source=scripts/common.sh
source "$scripts/common.sh"

binary=${1:-$scripts/../target/release/stile}
archive=${2:-dist/stile-image.tar}
case $(uname -m) in
  x86_64) architecture=amd64 ;;
  aarch64) architecture=arm64 ;;
  *) architecture=$(uname -m) ;;
esac

epoch=${SOURCE_DATE_EPOCH:-0}
pack() {
  tar --create --format=gnu --sort=name --mtime="@$epoch" --owner=0 --group=0 --numeric-owner "$@"
}

umask 022
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
"$scripts/image-root.sh" "$binary" "$staging/root"
version=$("$binary" --version)
version=${version##* }
pack --file "$staging/layer.tar" --directory "$staging/root" .
read -r layer _ < <(sha256sum <"$staging/layer.tar")

# deploy/Dockerfile says the same.
cat >"$staging/config.json" <<JSON
{"architecture": "$architecture", "os": "linux", "created": "$(date --utc --date="@$epoch" +%FT%TZ)",
 "config": {"User": "65532:65532", "Entrypoint": ["/usr/bin/stile"], "Env": ["PATH=/usr/bin", "STILE_CACHE_DIR=/var/cache/stile"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$layer"]}}
JSON
cat >"$staging/manifest.json" <<JSON
[{"Config": "config.json", "RepoTags": ["stile:$version"], "Layers": ["layer.tar"]}]
JSON

mkdir -p "$(dirname "$archive")"
pack --directory "$staging" manifest.json config.json layer.tar >"$archive"
echo "$archive"
