# The Deployments, whose templates have the label, are not let off.
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: labels, namespace: shop}
spec:
  exceptions: [{policyName: pods, ruleNames: [labels]}]
  match: {any: [{resources: {kinds: [Pod, Deployment], selector: {matchLabels: {tier: "d*"}}}}]}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: workloads, namespace: shop}
spec:
  exceptions: [{policyName: pods, ruleNames: [autogen-workloads]}]
  match: {any: [{resources: {kinds: [Deployment], names: ["tool-1?"]}}]}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: all, namespace: shop}
spec:
  exceptions: [{policyName: pods, ruleNames: ["*all"]}]
  match:
    all:
      - resources: {kinds: [Pod, Deployment], namespaces: [lab]}
      - resources: {kinds: [Pod, Deployment], annotations: {"*/ticket": "T-?"}}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: security, namespace: shop}
spec:
  exceptions: [{policyName: pods, ruleNames: [security, autogen-security]}]
  match: {any: [{resources: {kinds: [Pod, Deployment], namespaces: [lab]}}]}
  podSecurity: [{controlName: Privileged Containers, images: ["tool:*"]}]
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: cel, namespace: shop}
spec:
  exceptions: [{policyName: pods, ruleNames: [cel, autogen-cel]}]
  match: {any: [{resources: {kinds: [Pod, Deployment]}}]}
  conditions: {any: [{key: "{{ request.object.metadata.labels.tier }}", operator: Equals, value: db}]}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: namespace, namespace: shop}
spec:
  exceptions: [{policyName: plain, ruleNames: [namespace]}]
  match: {any: [{resources: {kinds: [Pod], namespaces: [lab]}}]}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {name: first, namespace: shop}
spec:
  exceptions: [{policyName: one, ruleNames: [first, autogen-first]}]
  match: {any: [{resources: {kinds: [Pod, Deployment], namespaces: [lab]}}]}
---
apiVersion: policies.kyverno.io/v1beta1
kind: PolicyException
metadata: {name: named, namespace: shop}
spec:
  policyRefs: [{kind: ValidatingPolicy, name: named}]
  matchConditions: [{name: a, expression: "object.metadata.name.endsWith('8') || object.metadata.labels.tier == 'db'"}]
---
apiVersion: policies.kyverno.io/v1beta1
kind: PolicyException
metadata: {name: images, namespace: shop}
spec:
  policyRefs: [{kind: ValidatingPolicy, name: images}]
  matchConditions: [{name: a, expression: "object.metadata.namespace == 'lab'"}]
  images: ["tool:1"]
---
apiVersion: policies.kyverno.io/v1beta1
kind: PolicyException
metadata: {name: values, namespace: shop}
spec:
  policyRefs: [{kind: ValidatingPolicy, name: values}]
  matchConditions: [{name: a, expression: "object.metadata.namespace == 'lab'"}]
  allowedValues: [db]
