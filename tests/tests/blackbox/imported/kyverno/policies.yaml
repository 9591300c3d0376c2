apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: pods}
spec:
  validationFailureAction: Enforce
  validationFailureActionOverrides: [{action: Audit, namespaces: ["lab-*"]}]
  rules:
    - name: pinned
      match: {any: [{resources: {kinds: [Pod]}}]}
      exclude: {any: [{resources: {namespaces: [sandbox]}}, {subjects: [{kind: Group, name: sre}]}]}
      validate:
        message: Pin the image
        pattern: {spec: {containers: [{image: "!*:latest"}]}}
    - name: baseline
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        podSecurity: {level: baseline, exclude: [{controlName: Host Namespaces}]}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: accounts
  annotations: {pod-policies.kyverno.io/autogen-controllers: CronJob}
spec:
  rules:
    - name: not-admin
      match: {resources: {kinds: [Pod], operations: [CREATE]}}
      validate:
        cel: {expressions: [{expression: "object.spec.?serviceAccountName.orValue('') != 'admin'"}]}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: settings}
spec:
  rules:
    - name: owned
      match:
        all:
          - resources: {kinds: [v1/ConfigMap], names: ["app-?"], annotations: {"corp/*": "y*"}}
          - resources: {namespaceSelector: {matchLabels: {stage: "prod*"}}}
      exclude: {resources: {selector: {matchLabels: {generated: "true"}}}}
      validate:
        anyPattern: [{data: {owner: "?*"}}, {metadata: {labels: {owner: "?*"}}}]
    - name: kept
      match: {any: [{resources: {kinds: [ConfigMap], operations: [DELETE]}}]}
      celPreconditions: [{name: named, expression: "oldObject.metadata.name.startsWith('app-')"}]
      validate:
        cel:
          paramKind: {apiVersion: v1, kind: ConfigMap}
          paramRef: {name: kept, namespace: default}
          expressions: [{expression: "!(oldObject.metadata.name in params.data)"}]
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: local, namespace: shop}
spec:
  rules:
    - name: immutable
      match: {any: [{resources: {kinds: [ConfigMap]}}]}
      validate: {pattern: {immutable: true}}
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: network}
spec:
  validationActions: [Deny]
  failurePolicy: Ignore
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}]
  variables: [{name: shared, expression: "has(object.spec.hostNetwork) && !object.spec.dnsPolicy.startsWith('Cluster')"}]
  validations: [{expression: "!variables.shared", message: Use the cluster's DNS}]
