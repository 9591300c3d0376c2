module: builtin:rewrite-images
settings: {rules: [{from: docker.io, to: example.com/hub}]}
cases:
  - name: points a short name at the mirror
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: allowed
      object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "example.com/hub/library/nginx:1.29"}]}}
  - name: rewrites nothing twice
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "example.com/hub/library/nginx:1.29"}]}}
    expect:
      verdict: allowed
      unchanged: true
  - name: leaves other registries alone
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "other.test/a:1"}]}}
    expect:
      verdict: allowed
      unchanged: true
