{{- if include "probelens.usesManaged" . }}
{{- range $kind, $labels := include "probelens.scraped" . | fromYaml }}
---
apiVersion: monitoring.googleapis.com/v1
kind: {{ ternary "ClusterPodMonitoring" "PodMonitoring" (eq $kind "sidecars") }}
metadata:
  name: {{ include "probelens.name" $ }}-{{ $kind }}
  {{- if ne $kind "sidecars" }}
  namespace: {{ $.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "probelens.monitoringLabels" $ | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- toYaml $labels | nindent 6 }}
  endpoints:
    - port: probelens
      interval: {{ $.Values.monitoring.interval }}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.googleapis.com/v1
kind: ClusterRules
metadata:
  name: {{ include "probelens.name" . }}
  labels:
    {{- include "probelens.monitoringLabels" . | nindent 4 }}
spec:
  {{- include "probelens.rules" . | nindent 2 }}
{{- end }}
{{- end }}
