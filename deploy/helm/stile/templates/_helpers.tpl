{{/* The name of the Deployment, Service, ServiceAccount, roles and Lease. */}}
{{- define "stile.name" -}}
{{- ternary .Release.Name (printf "%s-stile" .Release.Name) (contains "stile" .Release.Name) -}}
{{- end -}}

{{- define "stile.selector" -}}
app.kubernetes.io/name: stile
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "stile.labels" -}}
{{ include "stile.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Of a namespaced object. It ends with the labels, so that a template can add more. */}}
{{- define "stile.metadata" -}}
name: {{ include "stile.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "stile.labels" . | nindent 2 }}
{{- end -}}

{{- define "stile.moreLabels" -}}
{{- with . }}{{ toYaml . | nindent 4 }}{{ end -}}
{{- end -}}

{{- define "stile.image" -}}
{{- $image := .Values.image -}}
{{- required "set image.repository to where you pushed the image (see docs/install.md)" $image.repository -}}
:{{ $image.tag | default .Chart.AppVersion }}{{ with $image.digest }}@{{ . }}{{ end }}
{{- end -}}

{{/* The host that the API server expects in the certificate. */}}
{{- define "stile.host" -}}
{{- if .Values.webhook.url -}}
{{- regexReplaceAll ":[0-9]+$" (urlParse .Values.webhook.url).host "" | trimAll "[]" -}}
{{- else -}}
{{- include "stile.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}
{{- end -}}

{{- define "stile.tlsSecret" -}}
{{- if eq .Values.tls.source "secret" -}}
{{- required "tls.source is secret, so set tls.secretName" .Values.tls.secretName -}}
{{- else if eq .Values.tls.source "certManager" -}}
{{- include "stile.name" . }}-cert-manager
{{- else -}}
{{- include "stile.name" . }}-tls
{{- end -}}
{{- end -}}

{{/* The data of the ConfigMap of CAs; empty if there are none. */}}
{{- define "stile.authorities" -}}
{{- with .Values.clientAuth.ca }}
client.crt: {{ quote . }}
{{- end }}
{{- with .Values.registry.ca }}
registry.crt: {{ quote . }}
{{- end }}
{{- with .Values.sigstore.trustRoot }}
trusted_root.json: {{ quote . }}
{{- end }}
{{- end -}}
