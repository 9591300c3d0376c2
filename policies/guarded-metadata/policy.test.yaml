module: builtin:guarded-metadata
settings: {labels: [trusted], annotations: [example.com/*], groups: [sre]}
cases:
  - name: allows a member of the group
    requester: {groups: [sre]}
    object: &marked
      apiVersion: v1
      kind: Namespace
      metadata: {name: lab, labels: {trusted: "true"}}
    expect: {verdict: allowed}
  - name: refuses anyone else
    object: *marked
    expect:
      verdict: denied
      violations: [{rule: labels, path: /metadata/labels/trusted, message: only group sre may set}]
  - name: refuses a removal, also through the status
    subresource: status
    oldObject: *marked
    object: {apiVersion: v1, kind: Namespace, metadata: {name: lab}}
    expect:
      verdict: denied
      violations: [{rule: labels, message: remove}]
  - name: refuses a change, though the old object had the key
    oldObject: {apiVersion: v1, kind: Service, metadata: {name: web, annotations: {example.com/public: "no"}}}
    object: {apiVersion: v1, kind: Service, metadata: {name: web, annotations: {example.com/public: "yes"}}}
    expect:
      verdict: denied
      violations: [{rule: annotations, message: change}]
  - name: allows a write that leaves the key alone
    oldObject: *marked
    object: {apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {trusted: "true", team: a}}}
    expect: {verdict: allowed, violations: []}
  - name: allows a controller's Pod
    requester: {username: "system:serviceaccount:kube-system:replicaset-controller"}
    object: &pod
      apiVersion: v1
      kind: Pod
      metadata: {name: web, labels: {trusted: "true"}}
      spec: {containers: [{name: app, image: "nginx:1.29"}]}
    expect: {verdict: allowed}
  - name: refuses a debug container in a marked Pod
    subresource: ephemeralcontainers
    oldObject: *pod
    object:
      <<: *pod
      spec: {containers: [{name: app, image: "nginx:1.29"}], ephemeralContainers: [{name: debug, image: busybox}]}
    expect:
      verdict: denied
      violations: [{rule: marked}]
