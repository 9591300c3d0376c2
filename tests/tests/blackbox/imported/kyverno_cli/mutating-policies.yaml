apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: a-configuration}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{containers: object.spec.containers.map(c,
            Object.spec.containers{name: c.name, imagePullPolicy: c.image.contains(":1") ? "IfNotPresent" : "Always"})}}
---
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: b-patch}
spec:
  autogen: {podControllers: {controllers: []}}
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]
  matchConditions:
    - {name: in-shop, expression: "object.metadata.namespace == 'shop'"}
  variables:
    - {name: tier, expression: "object.metadata.labels.?tier.orValue('none')"}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: "add", path: "/metadata/labels/" + jsonpatch.escapeKey("example.com/tier"), value: variables.tier}]
