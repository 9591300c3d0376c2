module: builtin:pod-policies
cases:
  - name: starts a job whose Pods would pass
    policies: &policies
      - apiVersion: stile.dev/v1
        kind: ClusterWasmPolicy
        metadata: {name: images}
        spec: {module: builtin:allowed-images, settings: {allow: [registry.example.com]}}
    workload:
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      spec:
        podSets:
          - &driver {name: driver, count: 1, template: {spec: {containers: [{name: app, image: registry.example.com/driver}]}}}
          - {name: spare, count: 0, template: &stranger {spec: {containers: [{name: app, image: trainer}]}}}
    expect: {state: ready}
  - name: rejects one whose Pods would be denied, and says where
    policies: *policies
    workload: &refused
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      spec: {podSets: [*driver, {name: workers, count: 4, template: *stranger}]}
    expect: {state: rejected, message: "denied: pod set workers: images/registry: spec.containers[0].image: "}
  - name: leaves a running job alone
    policies: *policies
    admitted: true
    workload: *refused
    expect: {state: ready}
  - name: does not reject for a warning
    policies:
      - apiVersion: stile.dev/v1
        kind: ClusterWasmPolicy
        metadata: {name: images}
        spec: {module: builtin:allowed-images, mode: warn, settings: {allow: [registry.example.com]}}
    workload: *refused
    expect: {state: ready}
