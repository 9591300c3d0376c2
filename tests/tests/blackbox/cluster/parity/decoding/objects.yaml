# The kinds and the defaults that the corpus lacks.
apiVersion: v1
kind: List
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: widgets.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {kind: Widget, plural: widgets}
      versions:
        - name: v1
          served: true
          storage: true
          subresources: {status: {}}
          schema:
            openAPIV3Schema:
              type: object
              properties:
                status: {type: object, properties: {ready: {type: boolean}}}
                spec:
                  type: object
                  default: {}
                  properties:
                    size: {type: integer, default: 3}
                    note: {type: string}
                    maybe: {type: string, nullable: true, default: perhaps}
                    open: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {lit: {type: boolean, default: true}}}
                    parts: {type: array, items: &part {type: object, default: {}, properties: {size: {type: integer, default: 1}}}}
                    spares: {type: object, additionalProperties: *part}
                    inner: {type: object, x-kubernetes-embedded-resource: true, properties: {spec: *part}}
  - {apiVersion: example.com/v1, kind: Widget, metadata: {name: bare}}
  - apiVersion: example.com/v1
    kind: Widget
    metadata: {name: full, labels: {}}
    status: {ready: true}
    spec:
      colour: red
      note: null
      maybe: null
      open: {other: null}
      parts: [null, {colour: red}]
      spares: {a: null}
      inner: {apiVersion: v1, kind: Thing, metadata: {name: a, labels: null}, colour: red}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: full
      labels: {app: a, tier: b}
      annotations: {container.apparmor.security.beta.kubernetes.io/a: localhost/strict}
    spec:
      serviceAccount: default
      hostNetwork: true
      terminationGracePeriodSeconds: -5
      resources: {limits: {cpu: 4, memory: 4Gi}}
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: zone, labelSelector: {}, matchLabelKeys: [app], mismatchLabelKeys: [tier]}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [app]}
      initContainers:
        - {name: side, image: "a:latest", restartPolicy: Always, resources: {requests: {cpu: 0.25}}}
        - {name: init, image: Not An Image, resources: {limits: {cpu: 1}}}
      containers:
        - name: a
          image: a
          ports: [{containerPort: 80}]
          resources: {limits: {cpu: 0.0001}}
          livenessProbe: {grpc: {port: 1}}
          lifecycle: {preStop: {httpGet: {port: 1}}}
          env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]
      volumes:
        - {name: a}
        - {name: b, projected: {sources: [{serviceAccountToken: {path: t}}]}}
        - {name: c, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}
        - {name: d, ephemeral: {volumeClaimTemplate: {spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1.5Gi}}}}}}
        - {name: e, azureDisk: {diskName: a, diskURI: "https://example.com/a"}}
        - {name: f, rbd: {monitors: [a], image: a}}
  - {apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: YQ==}, stringData: {a: first, b: second}}
  - {apiVersion: v1, kind: Service, metadata: {name: sticky}, spec: {sessionAffinity: ClientIP, externalIPs: [192.0.2.1], ports: [{port: 80}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: alias}, spec: {type: ExternalName, externalName: example.com}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {<<: *claim, dataSource: {kind: PersistentVolumeClaim, name: b}}}
  - {apiVersion: v1, kind: PersistentVolume, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /a}}}
  - {apiVersion: v1, kind: LimitRange, metadata: {name: a, namespace: other}, spec: {limits: [{type: Container, max: {cpu: 2}, min: {cpu: 1, memory: 1Mi}}]}}
  - {apiVersion: v1, kind: ResourceQuota, metadata: {name: a}, spec: {hard: {pods: 5}}}
  - {apiVersion: v1, kind: Endpoints, metadata: {name: a}, subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 80}]}]}
  - {apiVersion: v1, kind: Node, metadata: {name: a, namespace: other}, status: {capacity: {cpu: 2}}}
  - apiVersion: v1
    kind: ReplicationController
    metadata: {name: a}
    spec: {template: &template {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: "a:1"}]}}}
  - {apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: *template}
  - {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: a}, spec: {selector: {matchLabels: {app: a}}, template: *template}}
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: a}
    spec:
      completionMode: Indexed
      completions: 2
      backoffLimitPerIndex: 1
      podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
      template: {metadata: {labels: {app: a}}, spec: {restartPolicy: Never, containers: [{name: a, image: "a:1"}]}}
  - {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: a}, spec: &scale {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
  - {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: b}, spec: {<<: *scale, behavior: {}}}
  - {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: a}, spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}}
  - {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: a}, spec: {controller: example.com/a, parameters: {kind: A, name: a}}}
  - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {egress: [{ports: [{port: 53}]}]}}
  - {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: a}, addressType: IPv4, ports: [{port: 80}]}
  - {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, roleRef: {kind: Role, name: a}, subjects: [{kind: Group, name: a}]}
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: a}, value: 0}
  - {apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: a}}
  - {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: a}, handler: a, overhead: {podFixed: {cpu: 0.25}}}
  - {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, metadata: {name: a}, spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}}
  - {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, metadata: {name: a}, spec: {priorityLevelConfiguration: {name: a}}}
  - apiVersion: flowcontrol.apiserver.k8s.io/v1
    kind: PriorityLevelConfiguration
    metadata: {name: a}
    spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata: {name: a}
    webhooks: &webhooks
      - name: a.example.com
        admissionReviewVersions: [v1]
        sideEffects: None
        clientConfig: {service: {namespace: default, name: a}}
        rules: &rules [{apiGroups: [example.com], apiVersions: [v1], operations: [DELETE], resources: [widgets]}]
  - {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: a}, webhooks: *webhooks}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: a}
    spec: {matchConstraints: {resourceRules: *rules}, validations: [{expression: "true"}]}
