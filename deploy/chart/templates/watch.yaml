{{- if (.Values.watch).enabled }}
{{- $watch := .Values.watch }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "probelens.name" . }}-watch
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "probelens.watchLabels" . | nindent 4 }}
spec:
  # A second one would repeat every probe and Event.
  replicas: 1
  selector:
    matchLabels:
      {{- include "probelens.watchLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "probelens.watchLabels" . | nindent 8 }}
      {{- with $watch.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "probelens.name" . }}-watch
      # A Service's variables could be taken for PROBELENS_* settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: probelens
          image: {{ include "probelens.image" . }}
          args:
            - watch
            {{- if $watch.exposePage }}
            - --expose-page
            {{- end }}
            {{- include "probelens.commonArgs" $watch | trim | nindent 12 }}
          {{- /* With a heap for each thread, glibc would hold on to half as much memory again. */}}
          {{- $env := merge (deepCopy ($watch.env | default dict)) (dict "MALLOC_ARENA_MAX" 1) }}
          env:
            {{- include "probelens.variables" $env | trim | nindent 12 }}
          {{- include "probelens.container" $watch | trim | nindent 10 }}
      {{- include "probelens.pullSecrets" .Values.image | trim | nindent 6 }}
      {{- include "probelens.scheduling" $watch | trim | nindent 6 }}
{{- end }}
