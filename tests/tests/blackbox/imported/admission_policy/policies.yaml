# Each policy has a label or a kind of its own, so that the API server, which tells of one denial, has no choice.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: replicas}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}
    excludeResourceRules:
      - {apiGroups: [apps], apiVersions: ["*"], operations: ["*"], resources: [deployments], resourceNames: [spared]}
  variables:
    - {name: most, expression: int(params.data.most)}
    - {name: over, expression: object.spec.replicas - variables.most}
  validations:
    - expression: variables.over <= 0
      messageExpression: "string(variables.over) + ' too many for ' + params.metadata.name"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: replicas-by-name}
spec:
  policyName: replicas
  validationActions: [Deny]
  paramRef: {name: limits, parameterNotFoundAction: Deny}
  matchResources: {objectSelector: {matchLabels: {case: by-name}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: replicas-by-label}
spec:
  policyName: replicas
  validationActions: [Deny, Audit]
  paramRef: {selector: {matchLabels: {limits: "yes"}}, namespace: default, parameterNotFoundAction: Allow}
  matchResources:
    objectSelector: {matchLabels: {case: by-label}}
    namespaceSelector: {matchLabels: {tier: prod}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: pods}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
    objectSelector: {matchExpressions: [{key: case, operator: Exists}]}
  matchConditions:
    - {name: unsure, expression: "object.metadata.labels.owner != 'nobody'"}
    - {name: not-ana, expression: "request.userInfo.username != 'ana'"}
  validations:
    - {expression: "!has(object.spec.ephemeralContainers)", message: no debugging}
    - expression: object.spec.containers.all(c, !c.?securityContext.?privileged.orValue(false))
      message: "  no privileges  "
      messageExpression: "'a message of\\ntwo lines'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: pods}
spec:
  policyName: pods
  validationActions: [Deny]
  matchResources: {objectSelector: {matchLabels: {case: pods}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: lenient}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: ["*"], scope: Cluster}
    objectSelector: {matchLabels: {case: lenient}}
  validations:
    - expression: object.nope == 1
    - expression: namespaceObject == null && object.metadata.name != 'bad'
      messageExpression: string(object.nope)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: lenient}
spec: {policyName: lenient, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: keep}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [apps], apiVersions: [v1], operations: [DELETE], resources: [deployments]}
      - {apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments/scale]}
      - {apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [gadgets]}
  validations:
    - {expression: object != null, messageExpression: "oldObject.metadata.name + ' must stay'"}
    - {expression: "object == null || object.spec.replicas < 4", message: too large}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: keep}
spec: {policyName: keep, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: advice}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [serviceaccounts]}
    objectSelector: {matchLabels: {case: advice}}
  validations:
    - {expression: "false", message: think again}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: advice}
spec: {policyName: advice, validationActions: [Warn]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: reads-v2}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [autoscaling], apiVersions: [v2], operations: [CREATE], resources: [horizontalpodautoscalers]}
    objectSelector: {matchLabels: {case: v2}}
  validations:
    - expression: "object.spec.metrics.all(m, m.resource.target.averageUtilization < 70)"
      messageExpression: "'seen as ' + object.apiVersion"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: reads-v2}
spec: {policyName: reads-v2, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: reads-v1}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [autoscaling], apiVersions: [v1], operations: [CREATE], resources: [horizontalpodautoscalers]}
    objectSelector: {matchLabels: {case: v1}}
  validations:
    - expression: "object.spec.targetCPUUtilizationPercentage < 70"
      messageExpression: "'seen as ' + object.apiVersion"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: reads-v1}
spec: {policyName: reads-v1, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: only-v2}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [autoscaling], apiVersions: [v2], operations: [CREATE], resources: [horizontalpodautoscalers]}
    objectSelector: {matchLabels: {case: exact}}
    matchPolicy: Exact
  validations:
    - expression: "false"
      messageExpression: "'seen as ' + object.apiVersion"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: only-v2}
spec: {policyName: only-v2, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gizmos}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [example.com], apiVersions: [v2], operations: [CREATE], resources: [gizmos]}
  validations:
    - expression: "false"
      messageExpression: "'seen as ' + object.apiVersion"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gizmos}
spec: {policyName: gizmos, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: events}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [events.k8s.io], apiVersions: [v1], operations: [CREATE], resources: [events]}
    objectSelector: {matchLabels: {case: event}}
  validations:
    - expression: "!has(object.note)"
      messageExpression: "'the note is ' + object.note"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: events}
spec: {policyName: events, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: leases}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE], resources: [leases], resourceNames: [taken]}
  validations:
    - expression: "false"
      message: not that Lease
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: leases}
spec: {policyName: leases, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: relabel}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [namespaces]}
    namespaceSelector: {matchLabels: {tier: prod}}
  validations:
    - expression: "false"
      message: prod is frozen
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: relabel}
spec: {policyName: relabel, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: exec}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CONNECT], resources: [pods/exec]}
    objectSelector: {matchExpressions: [{key: debug, operator: DoesNotExist}]}
  validations:
    - expression: "false"
      message: no exec
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: exec}
spec: {policyName: exec, validationActions: [Deny]}
