apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "stile.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "stile.selector" . | nindent 6 }}
{{- if and (hasPrefix "system-" .Values.priorityClassName) (ne .Release.Namespace "kube-system") }}
---
# A cluster may admit the system priority classes only where a quota names them.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "stile.metadata" . | nindent 2 }}
spec:
  hard: {pods: "100"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ .Values.priorityClassName }}]}
{{- end }}
