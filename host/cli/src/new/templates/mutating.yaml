module: ./policy.wasm
settings: {label: team}
cases:
  - name: keeps a label that is there
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, namespace: default, labels: {team: shop}}
      spec: {containers: [{name: web, image: "nginx:1.29"}]}
    expect:
      verdict: allowed
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: web, namespace: default, labels: {team: shop}}
        spec: {containers: [{name: web, image: "nginx:1.29"}]}
  - name: adds a missing label
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, namespace: default}
      spec: {containers: [{name: web, image: "nginx:1.29"}]}
    expect:
      verdict: allowed
      object:
        apiVersion: v1
        kind: Pod
        metadata: {name: web, namespace: default, labels: {team: unknown}}
        spec: {containers: [{name: web, image: "nginx:1.29"}]}
