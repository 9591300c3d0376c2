apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: tools, namespace: shop}
spec:
  exceptions: [{policyName: pods, ruleNames: [pinned, autogen-pinned]}]
  match: {any: [{resources: {kinds: [Pod, Deployment], namespaces: [shop], names: ["tool*"]}}]}
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: agents, namespace: shop}
spec:
  policyRefs: [{kind: ValidatingPolicy, name: network}]
  matchConditions: [{name: agents, expression: "object.metadata.name.startsWith('agent') && request.namespace == 'shop'"}]
