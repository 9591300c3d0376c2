module: builtin:resource-limits
settings: {default: {memory: 512Mi}, max: {memory: 1Gi}}
cases:
  - name: fills in the default
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: allowed
      object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29", resources: {limits: {memory: 512Mi}, requests: {memory: 512Mi}}}]}}
  - name: allows the maximum
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29", resources: {limits: {memory: 1Gi}, requests: {memory: 1Gi}}}]}}
    expect:
      verdict: allowed
      unchanged: true
  - name: refuses more
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29", resources: {limits: {memory: 2Gi}, requests: {memory: 2Gi}}}]}}
    expect:
      verdict: denied
      violations: [{rule: max}]
