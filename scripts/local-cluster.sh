#!/usr/bin/env bash
# Starts or stops a throwaway control plane for docs/quickstart.md: etcd and kube-apiserver, with no controllers or nodes.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

folder=target/local-cluster
port=${LOCAL_CLUSTER_PORT:-26443}
PATH=$tools_prefix/bin:$PATH

# A recorded id may have passed to another process since, so the process must also be working in our folder.
running() {
  [[ -f $folder/$1.pid && /proc/$(<"$folder/$1.pid")/cwd -ef $folder ]]
}

# start PROGRAM FLAG...
start() {
  (cd "$folder" && exec nohup "$@") </dev/null >"$folder/$1.log" 2>&1 &
  echo $! >"$folder/$1.pid"
  disown
}

# Nothing is kept, so there is no reason to wait for a graceful shutdown.
down() {
  local program
  for program in kube-apiserver etcd; do
    if running "$program"; then kill -KILL "$(<"$folder/$program.pid")"; fi
    while running "$program"; do sleep 0.1; done
  done
  rm -rf "$folder"
}

write_files() {
  local token
  token=$(openssl rand -hex 16)
  openssl genrsa -out "$folder/signer.key" 2048 2>/dev/null
  echo "$token,admin,admin,system:masters" >"$folder/users.csv"
  cat >"$folder/kubeconfig" <<YAML
apiVersion: v1
kind: Config
current-context: stile-local
contexts: [{name: stile-local, context: {cluster: stile-local, user: admin}}]
clusters: [{name: stile-local, cluster: {server: "https://127.0.0.1:$port", certificate-authority: apiserver.crt}}]
users: [{name: admin, user: {token: "$token"}}]
YAML
  # shellcheck disable=SC2016 # $PATH is for the shell that reads this file.
  printf 'export KUBECONFIG=%q\nexport PATH=%q:"$PATH":%q\n' \
    "$PWD/$folder/kubeconfig" "$PWD/target/debug" "$tools_prefix/bin" >"$folder/env"
}

# etcd asks for no login, so it gets sockets in the private folder. It wants their names in the form host:port.
start_etcd() {
  start etcd --data-dir=etcd --unsafe-no-fsync \
    --listen-client-urls=unix://client:0 --advertise-client-urls=unix://client:0 \
    --listen-peer-urls=unix://peer:0 --initial-advertise-peer-urls=unix://peer:0 --initial-cluster=default=unix://peer:0
}

start_api_server() {
  local flags=(
    --etcd-servers=unix://client:0
    --bind-address=127.0.0.1 --advertise-address=127.0.0.1 "--secure-port=$port" --cert-dir=.
    --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16
    # A Service is then reached by its endpoints, of which it has none, so no cluster IP is dialled.
    --enable-aggregator-routing
    --token-auth-file=users.csv --authorization-mode=RBAC
    --service-account-issuer=https://kubernetes.default.svc
    --service-account-key-file=signer.key --service-account-signing-key-file=signer.key
    --allow-privileged
    # With it and etcd 3.4, a watch that names no version fails.
    --feature-gates=WatchList=false
    # No controller would ever make the ServiceAccount that a Pod needs.
    --disable-admission-plugins=ServiceAccount
  )
  start kube-apiserver "${flags[@]}"
}

# give_up PROGRAM PROBLEM
give_up() {
  tail -n 5 "$folder/$1.log" >&2
  fail "$1 $2. The end of its log is above."
}

wait_until_ready() {
  local deadline=$((SECONDS + 120)) program
  until kubectl --kubeconfig "$folder/kubeconfig" --request-timeout 5s get --raw /readyz &>/dev/null; do
    sleep 1
    for program in etcd kube-apiserver; do
      running "$program" || give_up "$program" "has stopped"
    done
    ((SECONDS < deadline)) || give_up kube-apiserver "is not ready after two minutes"
  done
}

up() {
  if running etcd || running kube-apiserver; then
    fail "The local control plane is running already. 'make cluster-down' stops it."
  fi
  have openssl || fail "Install openssl, and run this again."
  scripts/install-tools.sh etcd kube-apiserver kubectl
  down
  mkdir -p target
  mkdir -m 700 "$folder"
  trap down EXIT
  write_files
  start_etcd
  start_api_server
  wait_until_ready
  trap - EXIT
  echo "The API server is ready at https://127.0.0.1:$port. To use it from this shell:"
  echo "  source $folder/env"
}

case ${1-} in
  up) up ;;
  down) down ;;
  *) fail "Usage: $0 up|down" ;;
esac
