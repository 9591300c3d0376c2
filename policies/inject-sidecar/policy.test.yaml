module: builtin:inject-sidecar
settings: {containers: [{name: proxy, image: "envoy:1"}]}
cases:
  - name: adds the container last
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: allowed
      object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}, {name: proxy, image: "envoy:1"}]}}
  - name: adds it only once
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}, {name: proxy, image: "envoy:1"}]}}
    expect:
      verdict: allowed
      unchanged: true
  - name: can add it first
    settings: {position: first, containers: [{name: proxy, image: "envoy:1"}]}
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: "nginx:1.29"}]}}
    expect:
      verdict: allowed
      object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: proxy, image: "envoy:1"}, {name: app, image: "nginx:1.29"}]}}
