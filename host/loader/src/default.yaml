apiVersion: stile.dev/v1
kind: ClusterWasmPolicy
metadata: {name: baseline}
spec:
  module: builtin:pod-security
  settings: {level: baseline}
---
apiVersion: stile.dev/v1
kind: ClusterWasmPolicy
metadata: {name: restricted}
spec:
  module: builtin:pod-security
  settings: {level: restricted}
  mode: warn
