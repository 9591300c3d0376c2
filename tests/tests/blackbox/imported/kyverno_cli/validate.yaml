# Each rule must pass for some of the random objects, and fail for others.
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: patterns}
spec:
  validationFailureAction: Enforce
  rules:
    - name: wildcards
      match: &pods {any: [{resources: {kinds: [Pod]}}]}
      validate:
        pattern: {spec: {containers: [{image: "*:* & !*:latest"}]}}
    - name: conditional-anchor
      match: *pods
      validate:
        pattern: {spec: {containers: [{(image): "registry.example.com/*", imagePullPolicy: Always}]}}
    - name: equality-and-negation-anchors
      match: *pods
      validate:
        pattern: {spec: {=(volumes): [{X(hostPath): "null"}]}}
    - name: existence-anchor
      match: *pods
      validate:
        pattern: {spec: {^(containers): [{name: app}]}}
    - name: global-anchor
      match: *pods
      validate:
        pattern: {spec: {containers: [{<(image): "nginx*"}], serviceAccountName: "?*"}}
    - name: quantities
      match: *pods
      validate:
        pattern: {spec: {containers: [{=(resources): {=(limits): {=(memory): "<=512Mi"}}}]}}
    - name: any-pattern
      match: *pods
      validate:
        anyPattern:
          - spec: {securityContext: {runAsNonRoot: true}}
          - spec: {containers: [{securityContext: {runAsUser: ">0"}}]}
    - name: reference
      match: *pods
      validate:
        pattern:
          spec:
            containers:
              - resources:
                  requests: {memory: "$(<=./../../limits/memory)"}
                  limits: {memory: 512Mi}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: conditions}
spec:
  validationFailureAction: Enforce
  background: false
  rules:
    - name: preconditions
      match: &pods {any: [{resources: {kinds: [Pod]}}]}
      preconditions:
        any:
          - {key: "{{ request.object.metadata.labels.tier || '' }}", operator: Equals, value: "we?"}
          - {key: "{{ length(request.object.spec.containers) }}", operator: GreaterThan, value: 2}
      validate:
        pattern: {spec: {serviceAccountName: "?*"}}
    - name: any-not-in
      match: *pods
      validate:
        deny:
          conditions:
            all:
              - key: "{{ request.object.spec.containers[].securityContext.capabilities.add[] }}"
                operator: AnyNotIn
                value: ["NET_*", CHOWN]
    - name: range
      match: *pods
      validate:
        deny:
          conditions:
            any:
              - {key: "{{ request.object.spec.containers[].ports[].containerPort }}", operator: AnyIn, value: 1-1023}
    - name: functions
      match: *pods
      validate:
        message: "{{ request.object.metadata.name }} has an owner elsewhere."
        deny:
          conditions:
            all:
              - key: "{{ split(to_lower(request.object.metadata.annotations.\"example.com/owner\" || 'a@example.com'), '@') | [-1] }}"
                operator: NotEquals
                value: example.com
    - name: variables
      match: *pods
      context:
        - name: limits
          variable: {jmesPath: "request.object.spec.containers[].resources.limits.memory", default: []}
        - name: total
          variable: {jmesPath: "sum([limits, ['1Mi']][])"}
      validate:
        deny:
          conditions:
            all: [{key: "{{ total }}", operator: GreaterThan, value: 1Gi}]
    - name: duration
      match: *pods
      validate:
        deny:
          conditions:
            all:
              - key: "{{ request.object.metadata.annotations.ttl || '1m' }}"
                operator: GreaterThanOrEquals
                value: 1h
    - name: nested-variable
      match: *pods
      context:
        - {name: accounts, variable: {value: {web: frontend, db: backend, none: frontend}}}
      validate:
        pattern: {spec: {=(serviceAccountName): "{{ accounts.{{ request.object.metadata.labels.tier || 'none' }} }}"}}
    - name: images
      match: *pods
      validate:
        deny:
          conditions:
            all: [{key: "{{ images.containers.*.registry }}", operator: AllIn, value: [docker.io]}]
    - name: foreach-pattern
      match: *pods
      validate:
        foreach:
          - list: request.object.spec.[initContainers, containers][]
            preconditions:
              all: [{key: "{{ element.name }}", operator: NotEquals, value: app}]
            pattern: {resources: {limits: {memory: "?*"}}}
    - name: foreach-nested
      match: *pods
      validate:
        foreach:
          - list: request.object.spec.containers
            foreach:
              - list: element.env || `[]`
                deny:
                  conditions:
                    all:
                      - {key: "{{ regex_match('^[A-Z_]+$', element.name) }}", operator: Equals, value: false}
                      - {key: "{{ elementIndex0 }}", operator: LessThan, value: 2}
    - name: config-map
      match: *pods
      context:
        - {name: tiers, configMap: {name: tiers, namespace: shop}}
      validate:
        deny:
          conditions:
            all:
              - key: "{{ request.object.metadata.labels.tier || 'none' }}"
                operator: AnyNotIn
                value: "{{ parse_json(tiers.data.allowed) }}"
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: selection}
spec:
  validationFailureAction: Enforce
  rules:
    - name: selectors
      match:
        all:
          - resources: {kinds: [Pod, Deployment], namespaceSelector: {matchLabels: {env: prod}}}
      exclude:
        any:
          - resources: {selector: {matchLabels: {tier: "d*"}}}
          - resources: {names: ["*7"]}
      validate:
        pattern: {metadata: {labels: {team: "?*"}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: security}
spec:
  validationFailureAction: Enforce
  rules:
    - name: baseline
      match: &pods {any: [{resources: {kinds: [Pod]}}]}
      validate:
        podSecurity: {level: baseline, version: latest}
    - name: with-exclusions
      match: *pods
      validate:
        podSecurity:
          level: baseline
          version: latest
          exclude:
            - {controlName: HostPath Volumes}
            - {controlName: Privileged Containers, images: ["nginx*"]}
            - controlName: Capabilities
              images: ["*"]
              restrictedField: spec.containers[*].securityContext.capabilities.add
              values: [NET_ADMIN]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: expressions}
spec:
  validationFailureAction: Enforce
  rules:
    - name: cel
      match: {any: [{resources: {kinds: [Pod], operations: [CREATE, UPDATE]}}]}
      validate:
        cel:
          expressions:
            - expression: "object.spec.containers.all(c, c.?ports.orValue([]).all(p, p.containerPort != 8080))"
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: few-containers}
spec:
  validationActions: [Deny]
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}]
  variables:
    - {name: all, expression: "object.spec.containers + object.spec.?initContainers.orValue([])"}
  validations:
    - expression: size(variables.all) < 3
