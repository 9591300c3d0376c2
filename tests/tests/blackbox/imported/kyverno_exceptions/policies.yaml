apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: pods}
spec:
  rules:
    - name: labels
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {hostname: "?*"}}}
    - name: workloads
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {hostname: "?*"}}}
    - name: all
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {hostname: "?*"}}}
    - name: security
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {podSecurity: {level: baseline}}
    - name: cel
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {cel: {expressions: [{expression: "has(object.spec.hostname)"}]}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: plain}
spec:
  rules:
    - name: namespace
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {hostname: "?*"}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: one}
spec:
  applyRules: One
  rules:
    - name: first
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {hostname: "?*"}}}
    - name: second
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {spec: {hostname: "?*"}}}
---
apiVersion: policies.kyverno.io/v1beta1
kind: ValidatingPolicy
metadata: {name: named}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}]}
  validations: [{expression: "has(object.spec.hostname)"}]
---
apiVersion: policies.kyverno.io/v1beta1
kind: ValidatingPolicy
metadata: {name: images}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}]}
  validations: [{expression: "object.spec.containers.all(c, c.image in exceptions.allowedImages)"}]
---
apiVersion: policies.kyverno.io/v1beta1
kind: ValidatingPolicy
metadata: {name: values}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}]}
  validations: [{expression: "object.metadata.labels.tier in exceptions.allowedValues"}]
