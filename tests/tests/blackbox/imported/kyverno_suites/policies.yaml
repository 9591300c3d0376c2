apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: labels}
spec:
  rules:
    - name: team
      match: &pods {any: [{resources: {kinds: [Pod]}}]}
      context: [{name: teams, configMap: {name: teams, namespace: default}}]
      mutate:
        patchStrategicMerge: {metadata: {labels: {+(team): "{{ teams.data.first }}"}}}
    - name: tier
      match: *pods
      mutate:
        patchStrategicMerge: {metadata: {labels: {+(tier): web}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: guards}
spec:
  background: false
  validationFailureAction: Enforce
  rules:
    - name: not-blue
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {pattern: {metadata: {labels: {team: "!blue"}}}}
    - name: scale
      match: {any: [{resources: {kinds: [Deployment/scale]}}]}
      exclude: {any: [{clusterRoles: [operator]}]}
      validate: {pattern: {spec: {replicas: "<5"}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: unbound}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: "object.metadata.labels.tier == 'web'"}]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: audits}
spec:
  rules:
    - name: named
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate: {failureAction: Audit, pattern: {metadata: {name: "!bare"}}}
