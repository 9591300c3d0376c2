apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: lab, namespace: lab}
spec:
  exceptions: [{policyName: patterns, ruleNames: [wildcards]}]
  match: {any: [{resources: {kinds: [Pod], namespaces: [lab]}}]}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: databases, namespace: shop}
spec:
  background: false
  exceptions: [{policyName: conditions, ruleNames: [range, autogen-range]}]
  match: {any: [{resources: {kinds: [Pod, Deployment]}}]}
  conditions:
    all: [{key: "{{ request.object.metadata.labels.tier || '' }}", operator: Equals, value: db}]
