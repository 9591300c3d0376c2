module: builtin:secure-defaults
settings: {}
cases:
  - name: turns off privilege escalation
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: allowed
      object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29", securityContext: {allowPrivilegeEscalation: false}}]}}
  - name: keeps what is set
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29", securityContext: {allowPrivilegeEscalation: true}}]}}
    expect:
      verdict: allowed
      unchanged: true
  - name: passes over a privileged container
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29", securityContext: {privileged: true}}]}}
    expect:
      verdict: allowed
      unchanged: true
