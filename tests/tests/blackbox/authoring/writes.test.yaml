match: {kinds: [ConfigMap]}
settings: {label: reconcile}
capabilities: {lookup: [ConfigMap], imageSignatures: true, write: [ConfigMap]}
cases:
  - name: makes, changes and deletes, and has no part in admission
    context: [&old {apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: shop}}]
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: trigger, namespace: shop}}
    expect:
      verdict: allowed
      violations: [{rule: incomplete, message: no source}]
      writes:
        - {action: apply, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: new, namespace: shop}}}
        - {action: patch, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: trigger, namespace: shop}, data: {seen: "yes"}}}
        - {action: delete, object: *old}
  - name: fails without an answer
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: silent}}
    expect: {verdict: error, error: reconcile must return}
