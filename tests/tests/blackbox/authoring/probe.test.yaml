capabilities: {lookup: [ConfigMap], imageSignatures: true, podPolicies: true, create: [ConfigMap]}
cases:
  - name: sees its circumstances, and wants an object
    now: 2030-01-31T12:00:00Z
    attempt: 2
    workload: &workload
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      metadata: {name: sees}
      spec:
        queueName: near
        podSets:
          - count: 3
            template: {spec: {hostPID: true, containers: [{name: app, image: app, resources: {limits: {cpu: 1}}}]}}
    context:
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: near}, spec: {clusterQueue: far}}
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: ClusterQueue
        metadata: {name: far}
        spec: {resourceGroups: [{coveredResources: [cpu], flavors: [{name: spot}]}]}
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: spot}, spec: {nodeLabels: {pool: cheap}}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: found}}
    policies:
      - {apiVersion: stile.dev/v1, kind: ClusterWasmPolicy, metadata: {name: baseline}, spec: {module: "builtin:pod-security"}}
    expect:
      state: pending
      message: main 3 cheap hostNamespaces near far spot 12 2 found
      afterSeconds: 90
      objects: [{kind: ConfigMap, metadata: {name: wanted}}]
  - name: follows its object
    workload: *workload
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: wanted}, data: {news: no room}}]
    expect: {state: retry, message: no room, afterSeconds: 60, objects: []}
  - name: gives up
    attempt: 4
    workload: *workload
    objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: wanted}, data: {news: no room}}]
    expect: {state: rejected, message: gave up after 3 retries}
  - name: knows that the job runs
    admitted: true
    siblings: [other]
    workload: *workload
    expect: {state: ready, message: test of test other runs}
  - name: fails without an answer
    workload: {<<: *workload, metadata: {name: silent}}
    expect: {state: error, message: check must return}
