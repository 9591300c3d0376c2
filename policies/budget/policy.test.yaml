module: builtin:budget
settings: {resource: nvidia.com/gpu, limit: 8}
cases:
  - name: starts a job that just fits, counting an admitted one once
    settings: {resource: nvidia.com/gpu, limit: 10}
    workload: &job
      apiVersion: kueue.x-k8s.io/v1beta2
      kind: Workload
      metadata: {name: train, namespace: default}
      spec: {podSets: [{name: main, count: 4, template: {spec: {containers: [{name: app, image: trainer}]}}}]}
      status:
        admission: {clusterQueue: east, podSetAssignments: [{name: main, count: 4, resourceUsage: {nvidia.com/gpu: "4"}}]}
    context:
      - &running
        apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: &other {name: train, namespace: lab}
        status:
          admission: &six
            clusterQueue: west
            podSetAssignments: [{name: main, count: 3, resourceUsage: {cpu: "12", nvidia.com/gpu: "6"}}]
          conditions: [&reserved {type: QuotaReserved, status: "True"}, &admitted {type: Admitted, status: "True"}]
          admissionChecks: &ready [{name: test, state: Ready}]
    expect: {state: ready}
  - name: holds one that does not fit
    workload: *job
    context: [*running]
    expect: {state: pending, message: waiting for 4 of nvidia.com/gpu; the budget of the cluster is 8}
  - name: rejects one that never could
    settings: {resource: nvidia.com/gpu, limit: 3}
    workload: *job
    expect: {state: rejected, message: the whole budget of the cluster is 3}
  - name: counts a job that a sibling check has just let through
    siblings: [twin]
    workload: *job
    context:
      - &twin
        apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: *other
        status: {admission: *six, conditions: [*reserved], admissionChecks: [{name: twin, state: Ready}]}
    expect: {state: pending}
  - name: counts an evicted job until Kueue releases its quota
    workload: *job
    context:
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: *other
        status:
          admission: *six
          conditions: [*reserved, *admitted, {type: Evicted, status: "True"}]
          admissionChecks: [{name: test, state: Pending}]
    expect: {state: pending}
  - name: counts no job that has ended, waits, lost its quota or has other checks
    workload: *job
    context:
      - *twin
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: {name: ended}
        status: {admission: *six, conditions: [*reserved, *admitted, {type: Finished, status: "True"}], admissionChecks: *ready}
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: {name: waiting}
        status:
          admission: *six
          conditions: [*reserved, {type: Admitted, status: "False"}]
          admissionChecks: [{name: twin, state: Ready}, {name: test, state: Pending}]
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: {name: released}
        status: {admission: *six, conditions: [{type: QuotaReserved, status: "False"}], admissionChecks: *ready}
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: {name: unchecked}
        status: {admission: *six, conditions: [*reserved, *admitted]}
    expect: {state: ready}
  - name: does not count a job against itself
    settings: {resource: nvidia.com/gpu, limit: 4}
    siblings: [twin]
    workload: *job
    context:
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: {name: train, namespace: default}
        status: {admission: *six, conditions: [*reserved], admissionChecks: [{name: twin, state: Ready}]}
    expect: {state: ready}
  - name: frees the share of Pods that are done
    workload: *job
    context:
      - &shrunk
        apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: *other
        spec: {podSets: [{name: main, count: 5}]}
        status: {admission: *six, conditions: [*reserved], admissionChecks: *ready, reclaimablePods: [{name: main, count: 3}]}
    expect: {state: ready}
  - name: frees no more than that
    settings: {resource: nvidia.com/gpu, limit: 7}
    workload: *job
    context: [*shrunk]
    expect: {state: pending}
  - name: gives each namespace its own budget
    settings: &by-namespace {resource: nvidia.com/gpu, limit: 8, groupBy: namespace}
    workload: *job
    context: [*running]
    expect: {state: ready}
  - name: holds a job for its namespace
    settings: *by-namespace
    workload: *job
    context:
      - &neighbour
        apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: {name: tune, namespace: default}
        status:
          admission: {clusterQueue: east, podSetAssignments: [{name: main, resourceUsage: {nvidia.com/gpu: "5"}}]}
          conditions: [*reserved]
          admissionChecks: *ready
    expect: {state: pending, message: the budget of namespace default}
  - name: gives each ClusterQueue its own budget
    settings: &by-queue {resource: nvidia.com/gpu, limit: 8, groupBy: clusterQueue}
    workload: *job
    context: [*running]
    expect: {state: ready}
  - name: holds a job for its ClusterQueue
    settings: *by-queue
    workload: *job
    context: [*neighbour]
    expect: {state: pending, message: the budget of ClusterQueue east}
  - name: counts the Pods of an elastic job whose new slice waits
    workload: *job
    context:
      - &replaced
        apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: &first {name: first, namespace: lab, annotations: {kueue.x-k8s.io/elastic-job: "true"}}
        status:
          admission: *six
          conditions: [*reserved, *admitted, &finished {type: Finished, status: "True", reason: WorkloadSliceReplaced}]
          admissionChecks: *ready
      - &growing
        apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: &second
          name: second
          namespace: lab
          annotations: {kueue.x-k8s.io/elastic-job: "true", kueue.x-k8s.io/workload-slice-replacement-for: lab/first}
        spec: &four-pods {podSets: [{name: main, count: 4, template: {spec: {containers: [{name: app, image: trainer}]}}}]}
        status:
          admission: &eight {clusterQueue: west, podSetAssignments: [{name: main, count: 4, resourceUsage: {nvidia.com/gpu: "8"}}]}
          conditions: [*reserved]
          admissionChecks: &pending [{name: test, state: Pending}]
    expect: {state: pending}
  - name: does not count the Pods that it waits to add
    settings: &ten {resource: nvidia.com/gpu, limit: 10}
    workload: *job
    context: [*replaced, *growing]
    expect: {state: ready}
  - name: counts the whole new slice once the old one is deleted
    settings: *ten
    workload: *job
    context: [*growing]
    expect: {state: pending}
  - name: counts them after the job has asked to grow twice
    workload: *job
    context:
      - *replaced
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: *second
        status: {admission: *eight, conditions: [*reserved, *finished], admissionChecks: *pending}
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata:
          name: third
          namespace: lab
          annotations: {kueue.x-k8s.io/elastic-job: "true", kueue.x-k8s.io/workload-slice-replacement-for: lab/second}
        status: {admission: *eight, conditions: [*reserved], admissionChecks: *pending}
    expect: {state: pending}
  - name: counts nothing of an elastic job that was evicted and waits to start again
    workload: *job
    context:
      - *replaced
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: *second
        status: {admission: *eight, conditions: [*reserved, {type: Evicted, status: "False"}], admissionChecks: *pending}
    expect: {state: ready}
  - name: does not count an elastic job's Pods against its own growth
    workload: *growing
    context:
      - &current
        apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: *first
        status: {admission: *six, conditions: [*reserved, *admitted], admissionChecks: *ready}
    expect: {state: ready}
  - name: counts a job once while both its slices have a share
    settings: {resource: nvidia.com/gpu, limit: 12}
    workload: *job
    context:
      - *current
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: *second
        status: {admission: *eight, conditions: [*reserved], admissionChecks: *ready}
    expect: {state: ready}
  - name: holds growth past the limit, and does not stop the job
    settings: {resource: nvidia.com/gpu, limit: 7}
    workload: *growing
    context: [*replaced]
    expect: {state: pending}
  - name: frees the share of an elastic job that has shrunk
    workload: *job
    context:
      - apiVersion: kueue.x-k8s.io/v1beta2
        kind: Workload
        metadata: *first
        spec: {podSets: [{name: main, count: 2}]}
        status: {admission: *six, conditions: [*reserved, *admitted], admissionChecks: *ready}
    expect: {state: ready}
  - name: lets a job keep its share when the limit is lowered
    settings: {resource: nvidia.com/gpu, limit: 1}
    state: ready
    workload: *job
    expect: {state: ready}
