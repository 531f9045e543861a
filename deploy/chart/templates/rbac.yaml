{{- if .Values.agent.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "probelens.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "probelens.labels" . | nindent 4 }}
{{- if .Values.agent.watchPods }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "probelens.name" . }}
  labels:
    {{- include "probelens.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  {{- if .Values.agent.events }}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "probelens.name" . }}
  labels:
    {{- include "probelens.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "probelens.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "probelens.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- end }}
