# Three mutators fill in what a Pod leaves out, and the validators judge the result.
apiVersion: stile.dev/v1
kind: ClusterWasmPolicy
metadata:
  name: mirror
spec:
  module: builtin:rewrite-images
  settings:
    rules:
      - from: docker.io
        to: registry.example.com/mirror
---
apiVersion: stile.dev/v1
kind: ClusterWasmPolicy
metadata:
  name: secure-defaults
spec:
  module: builtin:secure-defaults
  settings:
    seccomp: true
    runAsNonRoot: true
    dropCapabilities: true
---
apiVersion: stile.dev/v1
kind: ClusterWasmPolicy
metadata:
  name: resources
spec:
  module: builtin:resource-limits
  settings:
    defaultRequest: {cpu: 100m, memory: 128Mi}
    default: {memory: 256Mi}
    max: {memory: 4Gi}
---
apiVersion: stile.dev/v1
kind: ClusterWasmPolicy
metadata:
  name: restricted
spec:
  module: builtin:pod-security
  settings:
    level: restricted
  modeOverrides:
    - namespaces: ["legacy-*"]
      mode: warn
---
apiVersion: stile.dev/v1
kind: ClusterWasmPolicy
metadata:
  name: private-registry
spec:
  module: builtin:allowed-images
  settings:
    allow: [registry.example.com]
    forbidLatest: true
---
apiVersion: stile.dev/v1
kind: ClusterWasmPolicy
metadata:
  name: team-label
spec:
  module: builtin:required-metadata
  mode: warn
  match:
    kinds: [apps/Deployment, apps/DaemonSet, apps/StatefulSet, Service]
  settings:
    labels:
      team: "[a-z-]+"
