{{- define "probelens.name" -}}
{{- ternary .Release.Name (printf "%s-probelens" .Release.Name) (contains "probelens" .Release.Name) -}}
{{- end -}}

{{- define "probelens.labels" -}}
app.kubernetes.io/name: probelens
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* The DaemonSet would adopt a pod with the labels above, so those of watch differ. */}}
{{- define "probelens.watchLabels" -}}
app.kubernetes.io/name: probelens-watch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "probelens.monitoringLabels" -}}
{{- merge (include "probelens.labels" . | fromYaml) (.Values.monitoring.labels | default dict) | toYaml -}}
{{- end -}}

{{/* Each of these two is empty for "no". */}}
{{- define "probelens.usesOperator" -}}
{{- $choice := toString .Values.monitoring.prometheusOperator -}}
{{- if or (eq $choice "true") (and (eq $choice "auto") (.Capabilities.APIVersions.Has "monitoring.coreos.com/v1/PodMonitor")) }}yes{{ end -}}
{{- end -}}

{{- define "probelens.usesManaged" -}}
{{- $choice := toString .Values.monitoring.managedPrometheus -}}
{{- if or (eq $choice "true") (and (eq $choice "auto") (.Capabilities.APIVersions.Has "monitoring.googleapis.com/v1/ClusterPodMonitoring")) }}yes{{ end -}}
{{- end -}}

{{/* The pods to scrape, by the end of each scrape object's name. `inject` sets the sidecars' label. */}}
{{- define "probelens.scraped" -}}
sidecars:
  probelens.io/sidecar: "true"
{{- if .Values.agent.enabled }}
agents:
  {{- include "probelens.labels" . | nindent 2 }}
{{- end }}
{{- if (.Values.watch).enabled }}
watch:
  {{- include "probelens.watchLabels" . | nindent 2 }}
{{- end }}
{{- end -}}

{{/* The file holds Prometheus's own templates, so it is read as data and never rendered. */}}
{{- define "probelens.rules" -}}
{{- $rules := .Files.Get "files/rules.yaml" | fromYaml -}}
{{- range $group := $rules.groups -}}
  {{- /* Managed Prometheus requires an interval. */ -}}
  {{- $_ := set $group "interval" (default $.Values.monitoring.interval $group.interval) -}}
  {{- range $rule := $group.rules -}}
    {{- if and $.Values.monitoring.runbookBaseUrl (dig "annotations" "runbook_url" "" $rule) -}}
      {{- $base := trimSuffix "/" $.Values.monitoring.runbookBaseUrl -}}
      {{- $_ := set $rule.annotations "runbook_url" (printf "%s/%s" $base $rule.annotations.runbook_url) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toYaml $rules -}}
{{- end -}}
