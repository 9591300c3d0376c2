#!/usr/bin/env bash
# Installs whichever of the named programs are missing into the user's cache; by default, all that the tests need.
# Where conda-forge is out of reach, programs on the PATH will do.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

for_tests=(etcd kube-apiserver kube-controller-manager kubectl)

package_of() {
  case $1 in
    etcd) echo etcd=3.4 ;;
    kube-apiserver | kube-controller-manager) echo kubernetes-server=1.34 ;;
    kubectl) echo kubernetes-client=1.34 ;;
    shellcheck) echo shellcheck=0.11 ;;
    *) fail "No package is known for $1." ;;
  esac
}

(($#)) || set -- "${for_tests[@]}"
packages=()
absent=()
for program; do
  [[ -x $tools_prefix/bin/$program ]] && continue
  package=$(package_of "$program")
  [[ " ${packages[*]-} " == *" $package "* ]] || packages+=("$package")
  have "$program" || absent+=("$program")
done

((${#packages[@]})) || exit 0
conda_install "$tools_prefix" "${packages[@]}" && exit
((${#absent[@]})) || exit 0
fail "Missing, and could not be installed: ${absent[*]}." \
  "Put them on the PATH, or install micromamba, mamba or conda and run this again to get ${packages[*]} from conda-forge."
