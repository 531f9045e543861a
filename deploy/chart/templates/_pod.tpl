{{/* What the pods of the agent and of watch share. `.` is that one's values, unless it says otherwise. */}}

{{/* `.` is the chart's root. */}}
{{- define "probelens.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
"{{ .Values.image.repository }}{{ ternary "@" ":" (hasPrefix "sha256:" $tag) }}{{ $tag }}"
{{- end -}}

{{- define "probelens.commonArgs" -}}
{{- range .namespaces }}
- --namespace={{ . }}
{{- end }}
{{- range .excludeNamespaces }}
{{- if not (has . ($.namespaces | default list)) }}
- --exclude-namespace={{ . }}
{{- end }}
{{- end }}
{{- if not .events }}
- --events=false
{{- end }}
{{- end -}}

{{/* `.` maps names to values. toJson keeps a large number out of exponent form. */}}
{{- define "probelens.variables" -}}
{{- range $name, $value := . }}
- name: {{ $name | quote }}
  value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
{{- end }}
{{- end -}}

{{- define "probelens.container" -}}
{{- with .envFrom }}
envFrom:
  {{- toYaml . | nindent 2 }}
{{- end }}
ports:
  - name: probelens
    containerPort: 19400
# An agent listens once it has read back the end of every log.
startupProbe:
  httpGet:
    path: /healthz
    port: probelens
  periodSeconds: 2
  failureThreshold: 150
livenessProbe:
  httpGet:
    path: /healthz
    port: probelens
  periodSeconds: 30
  timeoutSeconds: 10
{{- with .resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    {{- if .capture }}
    add: [NET_RAW]
    {{- end }}
{{- end -}}

{{/* `.` is the values of the image. */}}
{{- define "probelens.pullSecrets" -}}
{{- with .pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end -}}

{{- define "probelens.scheduling" -}}
{{- range $field, $value := pick . "nodeSelector" "affinity" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end -}}
