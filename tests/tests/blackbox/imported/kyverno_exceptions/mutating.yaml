apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: host}
spec:
  rules:
    - name: host
      match: {any: [{resources: {kinds: [Pod]}}]}
      mutate: {patchStrategicMerge: {spec: {hostname: a}}}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: host, namespace: shop}
spec:
  exceptions: [{policyName: host, ruleNames: [host]}]
  match: {any: [{resources: {kinds: [Pod], selector: {matchLabels: {tier: db}}}}]}
---
apiVersion: policies.kyverno.io/v1beta1
kind: MutatingPolicy
metadata: {name: domain}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration: {expression: "Object{spec: Object.spec{subdomain: 'a'}}"}
---
apiVersion: policies.kyverno.io/v1beta1
kind: PolicyException
metadata: {name: domain, namespace: shop}
spec:
  policyRefs: [{kind: MutatingPolicy, name: domain}]
  matchConditions: [{name: a, expression: "object.metadata.labels.tier == 'db'"}]
