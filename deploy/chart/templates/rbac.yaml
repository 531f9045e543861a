{{- if .Values.agent.enabled }}
---
{{ include "probelens.account" (dict
  "name" (include "probelens.name" .)
  "namespace" .Release.Namespace
  "labels" (include "probelens.labels" .)
  "rules" (include "probelens.agentRights" .Values.agent)) }}
{{- end }}
{{- if (.Values.watch).enabled }}
---
{{ include "probelens.account" (dict
  "name" (printf "%s-watch" (include "probelens.name" .))
  "namespace" .Release.Namespace
  "labels" (include "probelens.watchLabels" .)
  "rules" (include "probelens.watchRights" .Values.watch)) }}
{{- end }}
