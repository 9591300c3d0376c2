module: builtin:provisioning
settings:
  provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
  managedResources: [nvidia.com/gpu]
  podSetUpdates: {nodeSelector: [{key: example.com/pool, valueFromProvisioningClassDetail: Pool}]}
cases:
  - name: asks for the nodes of the pod sets that use a managed resource, in their flavor
    workload: &job
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      metadata: {name: train, annotations: {provreq.kueue.x-k8s.io/ValidUntilSeconds: "600"}}
      spec:
        podSets:
          - {name: driver, count: 1, template: {spec: {containers: [{name: app, image: driver}]}}}
          - name: workers
            count: 4
            template: {spec: {containers: [{name: app, image: trainer, resources: {limits: {nvidia.com/gpu: "2"}}}]}}
      status:
        admission:
          clusterQueue: research
          podSetAssignments: [{name: driver, count: 1}, {name: workers, count: 3, flavors: {nvidia.com/gpu: large}}]
    context: &flavors
      - {apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: large}, spec: {nodeLabels: {size: large}}}
    expect:
      state: pending
      message: waiting for the ProvisioningRequest train-test-1-e5758f59
      objects:
        - kind: PodTemplate
          metadata: {name: train-test-1-e5758f59-workers}
          template: {spec: {nodeSelector: {size: large}, containers: [{resources: {requests: {nvidia.com/gpu: "2"}}}]}}
        - kind: ProvisioningRequest
          metadata: &name {name: train-test-1-e5758f59}
          spec:
            provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io
            parameters: {ValidUntilSeconds: "600"}
            podSets: [{podTemplateRef: {name: train-test-1-e5758f59-workers}, count: 3}]
  - name: starts the job on the nodes once they are provisioned
    workload: *job
    context: *flavors
    objects:
      - apiVersion: autoscaling.x-k8s.io/v1
        kind: ProvisioningRequest
        metadata: *name
        status: {conditions: [&provisioned {type: Provisioned, status: "True"}], provisioningClassDetails: {Pool: p7}}
    expect:
      state: ready
      podSetUpdates:
        - name: workers
          annotations:
            autoscaling.x-k8s.io/consume-provisioning-request: train-test-1-e5758f59
            autoscaling.x-k8s.io/provisioning-class-name: best-effort-atomic-scale-up.autoscaling.x-k8s.io
          nodeSelector: {example.com/pool: p7}
  - name: retries when provisioning fails
    workload: *job
    context: *flavors
    objects: &failed
      - apiVersion: autoscaling.x-k8s.io/v1
        kind: ProvisioningRequest
        metadata: *name
        status: {conditions: [{type: Failed, status: "True", message: out of stock}]}
    expect: {state: retry, message: "provisioning failed: out of stock"}
  - name: makes a new request for the next attempt
    attempt: 2
    workload: *job
    context: *flavors
    objects: *failed
    expect: {state: pending, message: train-test-2-}
  - name: keeps a running job's request, though its booking has expired
    admitted: true
    workload: *job
    objects:
      - apiVersion: autoscaling.x-k8s.io/v1
        kind: ProvisioningRequest
        metadata: {name: earlier}
        status: {conditions: [*provisioned, {type: BookingExpired, status: "True"}]}
    expect: {state: ready, objects: [{metadata: {name: earlier}}]}
  - name: stops a running job whose nodes were taken away
    admitted: true
    workload: *job
    objects:
      - apiVersion: autoscaling.x-k8s.io/v1
        kind: ProvisioningRequest
        metadata: {name: earlier}
        status: {conditions: [*provisioned, {type: CapacityRevoked, status: "True"}]}
    expect: {state: rejected, message: the capacity was revoked}
  - name: asks for nothing if no pod set uses a managed resource
    settings: {provisioningClassName: check-capacity.autoscaling.x-k8s.io, managedResources: [example.com/tpu]}
    workload: *job
    expect: {state: ready, objects: []}
  - name: refuses a class name that the autoscaler could not have
    settings: {provisioningClassName: Not A Class}
    workload: *job
    expect: {state: error, message: provisioningClassName}
