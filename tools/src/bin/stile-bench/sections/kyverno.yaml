# Fifteen policies that validate and five that mutate, of the sorts that are common in Kyverno's library.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: no-latest-tag}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: An image needs a tag other than latest.
        foreach:
          - list: request.object.spec.[initContainers, containers][]
            pattern: {image: "*:* & !*:latest"}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: known-registries}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: Images must come from our registries.
        pattern:
          spec:
            =(initContainers): [{image: "registry.example.com/* | mirror.example.com/*"}]
            containers: [{image: "registry.example.com/* | mirror.example.com/*"}]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: labels}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: A Pod needs a name and a team.
        pattern: {metadata: {labels: {app.kubernetes.io/name: "?*", team: "?*"}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: requests}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: A container needs requests.
        pattern: {spec: {containers: [{resources: {requests: {cpu: "?*", memory: "?*"}}}]}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: unprivileged}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: A container cannot be privileged.
        pattern: {spec: {containers: [{=(securityContext): {=(privileged): false}}]}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: no-host-namespaces}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: A Pod cannot share the node's namespaces.
        pattern: {spec: {=(hostPID): false, =(hostIPC): false, =(hostNetwork): false}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: no-host-paths}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: A Pod cannot mount the node's files.
        pattern: {spec: {=(volumes): [{X(hostPath): "null"}]}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: no-host-ports}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: A container cannot take a port of the node.
        pattern: {spec: {containers: [{=(ports): [{=(hostPort): 0}]}]}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: non-root}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: A Pod cannot run as root.
        anyPattern:
          - spec: {securityContext: {runAsNonRoot: true}}
          - spec: {containers: [{securityContext: {runAsNonRoot: true}}]}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: drop-capabilities}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: A container must drop all capabilities.
        foreach:
          - list: request.object.spec.[initContainers, containers][]
            deny:
              conditions:
                all:
                  - key: ALL
                    operator: AnyNotIn
                    value: "{{ element.securityContext.capabilities.drop[].to_upper(@) || `[]` }}"
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: probes}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      preconditions:
        all: [{key: "{{ request.operation || 'BACKGROUND' }}", operator: AnyIn, value: [CREATE, UPDATE]}]
      validate:
        message: A container needs a probe.
        foreach:
          - list: request.object.spec.containers[]
            deny:
              conditions:
                all: [{key: [livenessProbe, readinessProbe], operator: AllNotIn, value: "{{ element.keys(@) }}"}]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: volume-types}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: This type of volume is not allowed.
        deny:
          conditions:
            all:
              - key: "{{ request.object.spec.volumes[].keys(@)[] || `[]` }}"
                operator: AnyNotIn
                value: [name, configMap, emptyDir, projected, secret, persistentVolumeClaim]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: total-memory}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      context:
        - name: total
          variable: {jmesPath: "sum([request.object.spec.containers[].resources.requests.memory, ['0']][])"}
      validate:
        message: "A Pod may request 16Gi, and this one requests {{ total }}."
        deny:
          conditions:
            all: [{key: "{{ total }}", operator: GreaterThan, value: 16Gi}]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: version-label}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        message: The version must have three numbers.
        deny:
          conditions:
            all:
              - key: >-
                  {{ regex_match('^[0-9]+[.][0-9]+[.][0-9]+$', request.object.metadata.labels."app.kubernetes.io/version" || '') }}
                operator: Equals
                value: false
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: baseline}
spec:
  validationFailureAction: Enforce
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      validate:
        podSecurity: {level: baseline, version: latest}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: add-cost-centre}
spec:
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        patchStrategicMerge:
          metadata: {labels: {+(cost-centre): "{{ request.object.metadata.labels.team || 'shared' }}"}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: add-limits}
spec:
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        foreach:
          - list: request.object.spec.containers[]
            patchStrategicMerge:
              spec:
                containers: [{(name): "{{ element.name }}", resources: {limits: {+(memory): 1Gi}}}]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: add-pull-secret}
spec:
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        patchStrategicMerge:
          spec:
            containers: [{<(image): "registry.example.com/*"}]
            imagePullSecrets: [{name: registry}]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: add-security-context}
spec:
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        patchStrategicMerge:
          spec: {securityContext: {+(fsGroup): 2000, +(runAsGroup): 3000}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: add-toleration}
spec:
  rules:
    - name: rule
      match: {any: [{resources: {kinds: [Pod]}}]}
      preconditions:
        all: [{key: spot, operator: AnyNotIn, value: "{{ request.object.spec.tolerations[].key || `[]` }}"}]
      mutate:
        patchesJson6902: |-
          - {op: add, path: /spec/tolerations/-, value: {key: spot, operator: Exists}}
