module: builtin:cel
settings:
  variables:
    - {name: replicas, expression: "object.spec.?replicas.orValue(1)"}
  validations:
    - expression: variables.replicas <= 5
      messageExpression: "'%d replicas are too many'.format([variables.replicas])"
cases:
  - name: a few replicas
    object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3}}
    expect: {verdict: allowed, violations: []}
  - name: too many
    object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 9}}
    expect: {verdict: denied, violations: [{rule: validation, message: 9 replicas are too many}]}
