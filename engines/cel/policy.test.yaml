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
  - name: has the list functions of later API servers, and parameters
    settings:
      params: {most: 2}
      validations:
        - expression: "[3, 1, 2].sort() == [1, 2, 3]"
        - expression: "['bb', 'a'].sortBy(x, size(x)) == ['a', 'bb']"
        - expression: "[1, 2, 1].distinct() == [1, 2]"
        - expression: "[[1], [2, 3]].flatten() == [1, 2, 3]"
        - expression: "[1, 2, 3].slice(1, 2) == [2]"
        - expression: "lists.range(2) == [0, 1]"
        - expression: "[1, 2].reverse() == [2, 1]"
        - expression: "cel.bind(n, size(object.metadata.name), n * n) == 9"
        - expression: "params.most == 2"
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: web}}
    expect: {verdict: allowed, violations: []}
  - name: with conditionsOnly, conditions that hold are a violation
    settings: &conditions
      conditionsOnly: true
      matchConditions: [{name: web, expression: "object.metadata.name == 'web'"}]
      validations: []
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: web}}
    expect: {verdict: denied, violations: [{rule: validation, message: the match conditions hold}]}
  - name: with conditionsOnly, a false condition is none
    settings: *conditions
    object: {apiVersion: v1, kind: ConfigMap, metadata: {name: db}}
    expect: {verdict: allowed, violations: []}
