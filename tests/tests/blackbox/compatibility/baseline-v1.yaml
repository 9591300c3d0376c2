apiVersion: cli.stile.dev/v1
kind: Baseline
objects:
  - source: baselined-v1.yaml
    kind: Pod
    namespace: default
    name: logs
    violations:
      - policy: baseline
        rule: hostPathVolumes
        field: "spec.volumes[host].hostPath"
        message: "the Pod must not use hostPath for volume \"host\"; use a persistentVolumeClaim or an emptyDir"
        digest: "84e1380bb6d292d1"
        effect: denied
      - policy: baseline
        rule: privileged
        field: "spec.containers[app].securityContext.privileged"
        message: "container \"app\" must not set securityContext.privileged to true"
        digest: b5bea41b6c623f7c
        effect: denied
      - policy: restricted
        rule: allowPrivilegeEscalation
        field: "spec.containers[app].securityContext.allowPrivilegeEscalation"
        message: "container \"app\" must set securityContext.allowPrivilegeEscalation to false"
        effect: warned
      - policy: restricted
        rule: capabilities_restricted
        field: "spec.containers[app].securityContext.capabilities.drop"
        message: "container \"app\" must list ALL in securityContext.capabilities.drop"
        effect: warned
      - policy: restricted
        rule: privileged
        field: "spec.containers[app].securityContext.privileged"
        message: "container \"app\" must not set securityContext.privileged to true"
        digest: b5bea41b6c623f7c
        effect: warned
      - policy: restricted
        rule: restrictedVolumes
        field: "spec.volumes[host].hostPath"
        message: "the Pod must not use hostPath for volume \"host\"; use a persistentVolumeClaim or an emptyDir"
        digest: "84e1380bb6d292d1"
        effect: warned
      - policy: restricted
        rule: runAsNonRoot
        field: "spec.containers[app].securityContext.runAsNonRoot"
        message: "container \"app\" must set securityContext.runAsNonRoot to true, or inherit that from the Pod"
        effect: warned
      - policy: restricted
        rule: seccompProfile_restricted
        field: "spec.containers[app].securityContext.seccompProfile.type"
        message: "container \"app\" must set securityContext.seccompProfile.type to RuntimeDefault or Localhost, or inherit that from the Pod"
        effect: warned
