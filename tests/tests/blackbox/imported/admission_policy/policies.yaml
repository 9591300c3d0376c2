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
