apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: tenants}
spec:
  validationFailureAction: Audit
  rules:
    - name: settings
      match: {any: [{resources: {kinds: [Namespace], names: ["tenant-*"]}}]}
      generate:
        generateExisting: true
        synchronize: true
        apiVersion: v1
        kind: ConfigMap
        namespace: "{{ request.object.metadata.name }}"
        name: settings
        data: {data: {tenant: "{{ request.object.metadata.name }}"}}
    - name: login
      match: {any: [{resources: {kinds: [Namespace], names: ["tenant-*"]}}]}
      generate:
        synchronize: true
        apiVersion: v1
        kind: Secret
        namespace: "{{ request.object.metadata.name }}"
        name: login
        clone: {namespace: platform, name: tenant-login}
    - name: shared
      match: {any: [{resources: {kinds: [Namespace], names: ["tenant-*"]}}]}
      generate:
        namespace: "{{ request.object.metadata.name }}"
        cloneList: {namespace: platform, kinds: [v1/Secret], selector: {matchLabels: {shared: "yes"}}}
    - name: queues
      match: {any: [{resources: {kinds: [ConfigMap], names: [queues]}}]}
      generate:
        synchronize: true
        orphanDownstreamOnPolicyDelete: true
        foreach:
          - list: split(request.object.data.names, ',')
            preconditions: {all: [{key: "{{ element }}", operator: NotEquals, value: idle}]}
            apiVersion: v1
            kind: ConfigMap
            namespace: "{{ request.object.metadata.namespace }}"
            name: "queue-{{ element }}"
            data: {data: {place: "at {{ elementIndex }}"}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: releases}
spec:
  rules:
    - name: history
      match: {any: [{resources: {kinds: [ConfigMap], names: [release]}}]}
      mutate:
        targets:
          - apiVersion: v1
            kind: ConfigMap
            namespace: "{{ request.object.metadata.namespace }}"
            name: "history-*"
        patchStrategicMerge:
          data: {versions: "{{ @ }},{{ request.object.data.version }}"}
