module: ./policy.wasm
settings: {label: team}
cases:
  - name: allows a Pod with the label
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, namespace: default, labels: {team: shop}}
      spec: {containers: [{name: web, image: "nginx:1.29"}]}
    expect:
      verdict: allowed
  - name: refuses a Pod without it
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web, namespace: default}
      spec: {containers: [{name: web, image: "nginx:1.29"}]}
    expect:
      verdict: denied
      violations: [{rule: label, path: /metadata/labels/team}]
