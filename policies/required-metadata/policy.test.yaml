module: builtin:required-metadata
settings: {labels: {env: dev|prod}}
cases:
  - name: allows a matching label
    object: {apiVersion: v1, kind: Pod, metadata: {name: web, labels: {env: dev}}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: allowed
      violations: []
  - name: refuses a missing label
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: denied
      violations: [{rule: labels, message: env}]
  - name: matches the whole value
    object: {apiVersion: v1, kind: Pod, metadata: {name: web, labels: {env: devel}}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: denied
      violations: [{rule: labels}]
  - name: can demand an annotation
    settings: {annotations: {ticket: null}}
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: denied
      violations: [{rule: annotations}]
