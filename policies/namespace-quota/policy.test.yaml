module: builtin:namespace-quota
capabilities: {lookup: [Pod, Namespace, batch/Job]}
match: {kinds: [Pod, Job]}
podTemplates: ignore
settings: {hard: {cpu: 2}}
cases:
  - name: allows a Pod that just fits, beside ended Pods and those of other namespaces
    context: &pods
      - &running {apiVersion: v1, kind: Pod, metadata: {name: running}, spec: {containers: [{name: app, resources: {limits: {cpu: 1.5}}}]}}
      - {apiVersion: v1, kind: Pod, metadata: {name: done}, spec: {containers: [{name: app, resources: {requests: {cpu: 9}}}]}, status: {phase: Succeeded}}
      - {apiVersion: v1, kind: Pod, metadata: {name: running, namespace: lab}, spec: {containers: [{name: app, resources: {requests: {cpu: 1}}}]}}
      - {apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {team: a}}}
    object: &small {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, resources: {requests: {cpu: 500m}}}]}}
    expect: {verdict: allowed}
  - name: counts sidecars, the largest init container and overhead
    context: *pods
    object:
      apiVersion: v1
      kind: Pod
      metadata: {name: web}
      spec:
        overhead: {cpu: 1m}
        initContainers:
          - {name: sidecar, restartPolicy: Always, resources: {requests: {cpu: 100m}}}
          - {name: setup, resources: {requests: {cpu: 400m}}}
        containers: [{name: app, resources: {requests: {cpu: 200m}}}]
    expect:
      verdict: denied
      violations: [{rule: exceeded, message: "is 2; 1500m is used, and this needs 501m"}]
  - name: refuses a container that names no amount
    object: {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app}]}}
    expect:
      verdict: denied
      violations: [{rule: unspecified, path: /spec/containers/0/resources/requests/cpu}]
  - name: shares a cap among the selected namespaces
    settings: &group {hard: {requests.cpu: 2, pods: 2}, namespaceSelector: {matchLabels: {team: a}}}
    context: *pods
    namespace: {name: default, labels: {team: a}}
    object: *small
    expect:
      verdict: denied
      violations: [{message: "requests.cpu in a group of 2 namespaces"}, {message: "pods in a group of 2 namespaces"}]
  - name: leaves a namespace outside the group alone
    settings: *group
    context: *pods
    namespace: {name: default, labels: {team: b}}
    object: *small
    expect: {verdict: allowed}
  - name: fails for a namespace that it cannot find
    settings: *group
    object: *small
    expect: {verdict: error, error: was not found}
  - name: lets a Pod shrink though the namespace stays over its cap
    settings: {hard: {cpu: 100m}}
    context: *pods
    subresource: resize
    oldObject: *running
    object: {apiVersion: v1, kind: Pod, metadata: {name: running}, spec: {containers: [{name: app, resources: {limits: {cpu: 1}}}]}}
    expect: {verdict: allowed, violations: []}
  - name: counts a resized Pod once
    context: *pods
    subresource: resize
    oldObject: *running
    object: {apiVersion: v1, kind: Pod, metadata: {name: running}, spec: {containers: [{name: app, resources: {limits: {cpu: 2100m}}}]}}
    expect:
      verdict: denied
      violations: [{message: "0 is used, and this needs 2100m"}]
  - name: does not count a Pod that is still terminating after its grace period
    settings: &one {hard: {pods: 1, cpu: 1}}
    context:
      - &lost
        apiVersion: v1
        kind: Pod
        metadata: {name: lost, deletionTimestamp: "2021-03-04T05:06:07Z", deletionGracePeriodSeconds: 30}
        spec: &whole {containers: [{name: app, resources: {requests: {cpu: 1}}}]}
    object: *small
    expect: {verdict: allowed, violations: []}
  - name: counts a terminating Pod within its grace period
    settings: *one
    context:
      - apiVersion: v1
        kind: Pod
        metadata: {name: slow, deletionTimestamp: "2021-03-04T05:06:07Z", deletionGracePeriodSeconds: 9000000000}
        spec: *whole
    object: *small
    expect:
      verdict: denied
      violations: [{message: requests.cpu in namespace}, {message: pods in namespace}]
  - name: counts every stored Pod for count/pods
    settings: {hard: {pods: 1, count/pods: 2}}
    context: [*lost, {apiVersion: v1, kind: Pod, metadata: {name: done}, spec: *whole, status: {phase: Failed}}]
    object: *small
    expect:
      verdict: denied
      violations: [{message: "is 2; 2 is used"}]
  - name: counts other kinds
    settings: {hard: {count/jobs.batch: 1}}
    context: [{apiVersion: batch/v1, kind: Job, metadata: {name: first}}]
    object: {apiVersion: batch/v1, kind: Job, metadata: {name: second}}
    expect:
      verdict: denied
      violations: [{rule: exceeded, message: jobs.batch}]
  - name: refuses a misspelt cap
    settings: {hard: {request.cpu: 1}}
    object: *small
    expect: {verdict: error, error: request.cpu}
