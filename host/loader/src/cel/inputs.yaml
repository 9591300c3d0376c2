# The schemas of what CEL reads, and Kubernetes publishes none for, in the form of a CustomResourceDefinition.
spec:
  group: stile.dev
  names: {kind: Inputs}
  versions:
    - name: v1
      schema:
        openAPIV3Schema:
          properties:
            anyKind: {type: object, x-kubernetes-embedded-resource: true}
            request:
              type: object
              properties:
                uid: &string {type: string}
                kind: &kind {type: object, properties: {group: *string, version: *string, kind: *string}}
                resource: &resource {type: object, properties: {group: *string, version: *string, resource: *string}}
                subResource: *string
                requestKind: *kind
                requestResource: *resource
                requestSubResource: *string
                name: *string
                namespace: *string
                operation: *string
                userInfo:
                  type: object
                  properties:
                    username: *string
                    uid: *string
                    groups: &strings {type: array, items: *string}
                    extra: {type: object, additionalProperties: *strings}
                dryRun: &bool {type: boolean}
                object: {}
                oldObject: {}
                options: {}
                # Stile adds these.
                now: {}
                random: {}
                replaced: {}
                stored: {}
                template: {}
                oldTemplate: {}
            PodAttachOptions:
              type: object
              x-kubernetes-embedded-resource: true
              properties: {container: *string, stdin: *bool, stdout: *bool, stderr: *bool, tty: *bool}
            PodExecOptions:
              type: object
              x-kubernetes-embedded-resource: true
              properties: {command: *strings, container: *string, stdin: *bool, stdout: *bool, stderr: *bool, tty: *bool}
            PodPortForwardOptions:
              type: object
              x-kubernetes-embedded-resource: true
              properties: {ports: {type: array, items: {type: integer}}}
