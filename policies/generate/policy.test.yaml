module: builtin:generate
match: {namespaces: ["team-*", platform]}
capabilities: {lookup: [core/Secret], write: [networking.k8s.io/NetworkPolicy, core/Secret]}
settings:
  objects:
    - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}
  copy:
    - {apiVersion: v1, kind: Secret, namespace: platform, name: pull}
cases:
  - name: gives a Namespace its objects, and a copy without the source's owner or manager
    context:
      - &source
        apiVersion: v1
        kind: Secret
        metadata:
          name: pull
          namespace: platform
          labels: {tier: gold, app.kubernetes.io/managed-by: Helm}
          annotations: {meta.helm.sh/release-name: platform}
          ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: "1"}]
        type: Opaque
        data: {token: aHVudGVyMg==}
    object: &team {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
    expect:
      verdict: allowed
      violations: []
      writes:
        - &deny
          action: apply
          object: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny, namespace: team-a}, spec: {podSelector: {}}}
        - action: apply
          object: {apiVersion: v1, kind: Secret, metadata: {name: pull, namespace: team-a, labels: {tier: gold}}, type: Opaque, data: {token: aHVudGVyMg==}}
  - name: makes the rest when a source is missing
    object: *team
    expect:
      verdict: allowed
      violations: [{rule: incomplete, message: no Secret platform/pull}]
      writes: [*deny]
  - name: leaves an object of the same name alone
    context: [*source, {apiVersion: v1, kind: Secret, metadata: {name: pull, namespace: team-a}}]
    object: *team
    expect:
      verdict: allowed
      violations: [{rule: conflict, message: Secret team-a/pull}]
      writes: [*deny]
  - name: does not copy a source onto itself
    context: [*source]
    settings: {copy: [{apiVersion: v1, kind: Secret, namespace: platform, name: pull}]}
    object: {apiVersion: v1, kind: Namespace, metadata: {name: platform}}
    expect: {verdict: allowed, violations: [], writes: []}
  - name: passes over other Namespaces
    object: {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
    expect: {verdict: unmatched}
  - name: refuses a kind that it may not write
    settings: {objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]}
    object: *team
    expect: {verdict: error, error: core/ConfigMap}
  - name: refuses an object with a namespace of its own
    settings: {objects: [{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: b}}]}
    object: *team
    expect: {verdict: error, error: leave out metadata.namespace}
