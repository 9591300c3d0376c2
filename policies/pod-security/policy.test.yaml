module: builtin:pod-security
settings: {level: baseline}
cases:
  - name: allows a plain Pod
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: allowed
      violations: []
  - name: refuses a privileged container
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29", securityContext: {privileged: true}}]}}
    expect:
      verdict: denied
      violations: [{rule: privileged, path: /spec/containers/0/securityContext/privileged}]
  - name: restricted demands four settings
    settings: {level: restricted}
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: denied
      violations: [{rule: allowPrivilegeEscalation}, {rule: capabilities_restricted}, {rule: runAsNonRoot}, {rule: seccompProfile_restricted}]
  - name: refuses an unknown level
    settings: {level: strict}
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: error
      error: level
  - name: leaves other kinds alone
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: web}}
    expect:
      verdict: unmatched
