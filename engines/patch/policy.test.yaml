module: builtin:patch
settings:
  defaults:
    metadata: {labels: {team: unknown}}
    spec: {enableServiceLinks: true, containers: [{name: "*", workingDir: /srv}], initContainers: [{name: "*", workingDir: /srv}]}
  set:
    spec: {automountServiceAccountToken: false}
  append:
    spec: {tolerations: [{key: spot, operator: Exists}]}
  remove: [/metadata/annotations/example.com~1debug]
cases:
  - name: removes, defaults, sets and appends
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, annotations: {example.com/debug: "1", note: kept}}
      spec:
        automountServiceAccountToken: true
        enableServiceLinks: false
        tolerations: [{key: gpu, operator: Exists}]
        containers: [{name: app, image: "nginx:1.29"}, {name: proxy, image: "envoy:1", workingDir: /}]
    expect:
      verdict: allowed
      object: &patched
        apiVersion: v1
        kind: Pod
        metadata: {name: web, annotations: {note: kept}, labels: {team: unknown}}
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          tolerations: [{key: gpu, operator: Exists}, {key: spot, operator: Exists}]
          containers: [{name: app, image: "nginx:1.29", workingDir: /srv}, {name: proxy, image: "envoy:1", workingDir: /}]
  - name: changes nothing the second time
    object: *patched
    expect: {verdict: allowed, unchanged: true}
  - name: merges a list by its keys, and replaces one that has none
    settings:
      set:
        spec:
          containers: [{name: "a*", args: [--new], ports: [{containerPort: 80, name: http}]}]
          volumes: [{name: tmp, emptyDir: {}}]
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec: {containers: [{name: app, image: "nginx:1.29", args: [--old], ports: [{containerPort: 80, protocol: TCP}]}, {name: proxy, image: "envoy:1"}]}
    expect:
      verdict: allowed
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: web}
        spec:
          containers: [{name: app, image: "nginx:1.29", args: [--new], ports: [{containerPort: 80, protocol: TCP, name: http}]}, {name: proxy, image: "envoy:1"}]
          volumes: [{name: tmp, emptyDir: {}}]
  - name: appends a variable only where its name is free
    settings: {append: {spec: {containers: [{name: "*", env: [{name: ZONE, value: a}, {name: TZ, value: UTC}]}]}}}
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec: {containers: [{name: app, image: "nginx:1.29", env: [{name: ZONE, valueFrom: {configMapKeyRef: {name: site, key: zone}}}]}]}
    expect:
      verdict: allowed
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: web}
        spec: {containers: [{name: app, image: "nginx:1.29", env: [{name: ZONE, valueFrom: {configMapKeyRef: {name: site, key: zone}}}, {name: TZ, value: UTC}]}]}
