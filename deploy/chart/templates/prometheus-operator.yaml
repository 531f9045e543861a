{{- if include "probelens.usesOperator" . }}
{{- range $kind, $labels := include "probelens.scraped" . | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "probelens.name" $ }}-{{ $kind }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "probelens.monitoringLabels" $ | nindent 4 }}
spec:
  {{- if eq $kind "sidecars" }}
  namespaceSelector:
    any: true
  {{- end }}
  selector:
    matchLabels:
      {{- toYaml $labels | nindent 6 }}
  podMetricsEndpoints:
    - port: probelens
      interval: {{ $.Values.monitoring.interval }}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "probelens.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "probelens.monitoringLabels" . | nindent 4 }}
spec:
  {{- include "probelens.rules" . | nindent 2 }}
{{- end }}
{{- end }}
