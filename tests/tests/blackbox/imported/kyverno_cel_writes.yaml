apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata: {name: basics}
spec:
  evaluation: {synchronize: {enabled: true}}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [namespaces]}]
  variables:
    - {name: shared, expression: "resource.List('v1', 'configmaps', 'platform', {'shared': 'yes'})"}
    - {name: owner, expression: "resource.Get('v1', 'serviceaccounts', 'platform', 'owner')"}
  generate:
    - expression: generator.Apply(object.metadata.name, [variables.shared])
    - expression: |
        generator.apply(object.metadata.name, [{
          "apiVersion": dyn("rbac.authorization.k8s.io/v1"),
          "kind": dyn("ClusterRoleBinding"),  // It has no namespace.
          "metadata": dyn({"name": object.metadata.name + "-view"}),
          "roleRef": dyn({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}),
          "subjects": dyn([{"kind": "User", "name": variables.owner.metadata.name}])
        }])
    - template:
        interpolate: cel
        value: |
          apiVersion: v1
          kind: ResourceQuota
          metadata:
            name: (( object.metadata.name ))-(( size("))") ))
            namespace: (( object.metadata.name ))
            labels: (( object.metadata.labels ))
            annotations: {note: '\(( kept ))'}
          spec: {hard: {pods: "10"}}
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: legacy, namespace: platform}
spec:
  policyRefs:
    - {kind: GeneratingPolicy, name: basics}
    - {kind: DeletingPolicy, name: expired}
    - {kind: MutatingPolicy, name: labelled}
  matchConditions: [{name: legacy, expression: "object.metadata.name == 'legacy'"}]
---
apiVersion: policies.kyverno.io/v1
kind: DeletingPolicy
metadata: {name: expired}
spec:
  schedule: "0 1 * * *"
  deletionPropagationPolicy: Foreground
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts]}]
    excludeResourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts], resourceNames: [default]}]
  conditions: [{name: expired, expression: "object.metadata.?labels.expired.orValue('') == 'yes'"}]
---
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: restart}
spec:
  evaluation: {mutateExisting: {enabled: true}}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [configmaps]}]
  matchConditions: [{name: has-version, expression: "object.?data.version.hasValue()"}]
  targetMatchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments]}]
    objectSelector: {matchLabels: {reload: "yes"}}
  targetMatchConditions: [{name: beside, expression: "object.metadata.namespace == request.namespace"}]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >
          Object{spec: Object.spec{template: Object.spec.template{spec: Object.spec.template.spec{containers: [
            Object.spec.template.spec.containers{name: "app", image: "app:" + request.object.data.version}]}}}}
---
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: labelled}
spec:
  evaluation: {mutateExisting: {enabled: true}, admission: {enabled: false}}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [limitranges]}]
  matchConditions: [{name: not-system, expression: "object.metadata.name != 'system'"}]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'seen': 'yes'}}}"}
