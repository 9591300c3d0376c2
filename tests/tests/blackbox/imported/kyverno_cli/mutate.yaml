# Each rule must change some of the random objects. The policies are in the order of their names, in which Stile runs them.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: a-merges}
spec:
  rules:
    - name: add-if-absent
      match: &pods {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        patchStrategicMerge:
          metadata: {labels: {+(team): unowned}}
          spec: {securityContext: {+(runAsNonRoot): true}}
    - name: conditional-anchor
      match: *pods
      mutate:
        patchStrategicMerge:
          spec: {containers: [{(image): "*:latest", imagePullPolicy: Always}]}
    - name: global-anchor
      match: *pods
      mutate:
        patchStrategicMerge:
          spec: {containers: [{<(image): "registry.example.com/*"}], imagePullSecrets: [{name: registry}]}
    - name: sidecar
      match: *pods
      preconditions:
        all: [{key: "{{ request.object.metadata.labels.tier || '' }}", operator: Equals, value: web}]
      mutate:
        patchStrategicMerge:
          spec:
            containers: [{name: proxy, image: "proxy:2", env: [{name: MODE, value: "{{ request.namespace }}"}]}]
            volumes: [{name: scratch, emptyDir: {}}]
    - name: replace-and-remove
      match: *pods
      mutate:
        patchStrategicMerge:
          metadata: {annotations: {checked: "yes"}}
          spec: {serviceAccountName: null, tolerations: [{key: shared, operator: Exists}]}
    - name: foreach
      match: *pods
      mutate:
        foreach:
          - list: request.object.spec.containers
            preconditions:
              all: [{key: "{{ contains(element.image, '/') }}", operator: Equals, value: false}]
            patchStrategicMerge:
              spec:
                containers: [{name: "{{ element.name }}", image: "mirror.example.com/{{ element.image }}"}]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: b-patches}
spec:
  rules:
    - name: missing-parents
      match: &pods {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        patchesJson6902: |-
          - {op: add, path: /spec/nodeSelector/example.com~1pool, value: "{{ request.object.metadata.labels.team }}"}
          - {op: add, path: /spec/tolerations/-, value: {key: spot, operator: Exists}}
          - {op: remove, path: /spec/hostNetwork}
    - name: foreach-descending
      match: *pods
      mutate:
        foreach:
          - list: request.object.spec.volumes || `[]`
            order: Descending
            preconditions:
              all: [{key: "{{ element.keys(@) }}", operator: AnyIn, value: [hostPath]}]
            patchesJson6902: |-
              - op: remove
                path: /spec/volumes/{{ elementIndex }}
    - name: typed-variable
      match: {any: [{resources: {kinds: [Deployment, StatefulSet]}}]}
      context:
        - {name: count, variable: {jmesPath: "length(request.object.spec.template.spec.containers)"}}
      mutate:
        patchesJson6902: |-
          - op: add
            path: /spec/replicas
            value: {{ multiply(count, `2`) }}
