#!/usr/bin/env bash
# image-root.sh BINARY FOLDER: fills a new FOLDER with the image's files. The libraries and CAs are this machine's.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

(($# == 2)) || fail "Usage: $0 BINARY FOLDER"
binary=$1 root=$2
[[ -x $binary ]] || fail "There is no program at $binary. Run make build."
umask 022
mkdir "$root"
install -D "$binary" "$root/usr/bin/stile"

linked=$(ldd "$binary")
[[ $linked != *"not found"* ]] || fail "$binary needs a library that is missing:" "$linked"
libc=$(awk '$1 == "libc.so.6" {print $3}' <<<"$linked")
[[ $libc ]] || fail "$binary is not linked against glibc, which this script expects."
libraries=$(dirname "$libc")
loader=$(awk '$1 ~ /^\// {print $1}' <<<"$linked")
install -D "$loader" "$root$loader"
# All go beside libc, where the loader looks without a cache. Before 2.34, glibc opens the last three to resolve a name.
mapfile -t needed < <(awk '$1 !~ /^\// && $2 == "=>" {print $3}' <<<"$linked")
for library in "${needed[@]}" "$libraries"/{libnss_dns,libnss_files,libresolv}.so.2; do
  [[ ! -e $library ]] || install -D -t "$root$libraries" "$library"
done

# Mozilla's list where it can be told apart from the CAs that were added to this machine.
shopt -s nullglob
authorities=(/usr/share/ca-certificates/mozilla/*.crt)
for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt; do
  ((${#authorities[@]})) || [[ ! -s $bundle ]] || authorities=("$bundle")
done
((${#authorities[@]})) || fail "This machine has no CA certificates to copy. Install ca-certificates."
mkdir -p "$root/etc/ssl/certs"
awk 1 "${authorities[@]}" >"$root/etc/ssl/certs/ca-certificates.crt"

echo "stile:x:65532:65532::/nonexistent:/nonexistent" >"$root/etc/passwd"
echo "stile:x:65532:" >"$root/etc/group"
echo "hosts: files dns" >"$root/etc/nsswitch.conf"
# Whichever user runs it makes its own private folder here.
install -d -m 1777 "$root/var/cache"

# Licences, and the package records by which a vulnerability scanner knows the libraries.
install -D -m 644 "$(dirname "$0")/../LICENSE" "$root/usr/share/doc/stile/copyright"
if have dpkg-query; then
  install -m 644 /etc/os-release "$root/etc/os-release"
  mkdir -p "$root/var/lib/dpkg/status.d"
  for package in libc6 libgcc-s1 ca-certificates; do
    record=$(dpkg-query --status "$package" 2>/dev/null) || continue
    echo "$record" >"$root/var/lib/dpkg/status.d/$package"
    licence=/usr/share/doc/$package/copyright
    [[ ! -e $licence ]] || install -D -m 644 "$licence" "$root$licence"
  done
fi
