module: ./policy.wasm
settings: {label: team}
cases:
  - name: starts a Workload with the label, and hands that on to its Pods
    workload:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      metadata: {name: train, namespace: default, labels: {team: shop}}
      spec:
        podSets: [{name: main, count: 2, template: {spec: {containers: [{name: app, image: "busybox:1.37"}]}}}]
    expect:
      state: ready
      podSetUpdates: [{name: main, labels: {team: shop}}]
  - name: rejects a Workload without it
    workload:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      metadata: {name: train, namespace: default}
      spec:
        podSets: [{name: main, count: 2, template: {spec: {containers: [{name: app, image: "busybox:1.37"}]}}}]
    expect:
      state: rejected
      message: add the label team
