apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: shop}
spec:
  rules:
    - name: working-dir
      match: {any: [{resources: {kinds: [Pod], namespaces: [shop]}}]}
      mutate:
        patchStrategicMerge:
          spec:
            containers:
              - (name): "?*"
                +(workingDir): "/{{ request.namespace }}"
    - name: no-latest
      match: {any: [{resources: {kinds: [Pod], namespaces: [shop]}}]}
      validate:
        failureAction: Enforce
        message: name a version
        pattern: {spec: {containers: [{image: "!*:latest"}]}}
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedMutatingPolicy
metadata: {name: count, namespace: shop}
spec:
  # nodeSelector is atomic.
  evaluation: {useServerSideApply: true}
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: "Object{spec: Object.spec{nodeSelector: {'containers': string(size(object.spec.containers))}}}"
---
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignMetadata
metadata: {name: home}
spec:
  match: {scope: Namespaced, kinds: [{apiGroups: ["", apps], kinds: [Pod, Deployment]}], namespaces: [shop]}
  location: metadata.labels.home
  parameters: {assign: {fromMetadata: {field: namespace}}}
---
# It runs before the AssignMetadata, and so takes a second pass.
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignImage
metadata: {name: mirror}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {labelSelector: {matchLabels: {home: shop}}, namespaceSelector: {matchLabels: {mirrored: "yes"}}}
  location: "spec.containers[name: *].image"
  parameters: {assignDomain: mirror.example.com}
---
# On a ReplicaSet that a Deployment owns, this would make the controller create another.
apiVersion: mutations.gatekeeper.sh/v1
kind: ModifySet
metadata: {name: verbose}
spec:
  applyTo: [{groups: [apps], versions: [v1], kinds: [ReplicaSet]}]
  location: "spec.template.spec.containers[name: *].args"
  parameters: {values: {fromList: [--verbose]}}
