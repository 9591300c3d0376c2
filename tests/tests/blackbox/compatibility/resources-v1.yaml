# One of each kind, as a cluster stores it.
apiVersion: stile.dev/v1
kind: StileConfig
metadata: {name: stile, uid: 6f1c7a52-0000-4000-8000-000000000001, generation: 1, resourceVersion: "7"}
spec:
  bypassNamespaces: [kube-system, "cni-*"]
  workloadKinds: [{group: example.com, kind: Runner, templatePaths: [/spec/template], controllers: ["system:serviceaccount:runners:operator"]}]
  controllers: ["system:serviceaccount:batch:operator"]
  deployers: ["system:serviceaccount:argocd:*"]
  teamRegistries: [registry.example.com/policies]
---
apiVersion: stile.dev/v1
kind: ClusterWasmPolicy
metadata: {name: baseline, generation: 2}
spec:
  module: builtin:pod-security
  settings: {level: baseline, version: v1.34}
  mode: enforce
  modeOverrides: [{namespaces: ["legacy-*"], mode: warn}]
  onError: deny
  order: 0
  podTemplates: enforce
  existing: tolerate
  limits: {time: 1s, memory: 64Mi}
  capabilities: {lookup: [], imageSignatures: false}
  verify: {}
  match:
    kinds: [Pod]
    subresources: []
    operations: [CREATE, UPDATE]
    namespaces: ["*"]
    excludeNamespaces: [lab]
    namespaceSelector: {}
    objectSelector: {matchExpressions: [{key: app, operator: Exists}]}
    conditions: [{name: not-a-dry-run, expression: "!request.dryRun"}]
status:
  observedGeneration: 2
  conditions: [{type: Ready, status: "True", reason: Loaded, message: "", lastTransitionTime: "2026-12-01T00:00:00Z"}]
---
apiVersion: stile.dev/v1
kind: WasmPolicy
metadata: {name: labels, namespace: shop}
spec:
  module: builtin:required-metadata
  settings: {labels: {team: null}}
---
apiVersion: stile.dev/v1
kind: Exemption
metadata: {name: node-agent}
spec:
  policies: [{name: baseline, rules: [privileged]}]
  namespaces: [default]
  workloads: [{kind: Deployment, name: "agent*"}]
  containers: [{name: app, images: [registry.example.com/sre]}]
  requesters: {users: [ana], groups: [sre]}
  owner: sre@example.com
  reason: Reads host metrics
  approval: SEC-1234
  expires: never
---
apiVersion: stile.dev/v1
kind: WorkloadCheck
metadata: {name: gpu}
spec:
  checks:
    - module: builtin:budget
      settings: {resource: nvidia.com/gpu, limit: 8, groupBy: namespace}
      limits: {time: 1s, memory: 64Mi}
  retry: {limit: 3, backoff: 60s}
