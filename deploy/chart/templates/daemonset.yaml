{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- $env := $agent.env | default dict }}
{{- if and $agent.capture (not $agent.watchPods) }}
{{- fail "agent.capture needs agent.watchPods, to know which pod has which address" }}
{{- end }}
{{- /* Kubernetes gives an added capability only to root. */}}
{{- $user := ternary 0 (int $agent.runAsUser) ($agent.capture | default false) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "probelens.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "probelens.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "probelens.labels" . | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        {{- include "probelens.labels" . | nindent 8 }}
      {{- with $agent.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "probelens.name" . }}
      automountServiceAccountToken: {{ $agent.watchPods }}
      # A Service's variables could be taken for PROBELENS_* settings.
      enableServiceLinks: false
      {{- if $agent.capture }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext:
        runAsNonRoot: {{ ne $user 0 }}
        runAsUser: {{ $user }}
        runAsGroup: 65532
        # containerd's logs are root:root with mode 0640.
        supplementalGroups: [0]
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: probelens
          image: {{ include "probelens.image" . }}
          args:
            - run
            - --pod-logs=/var/log/pods
            {{- if $agent.watchPods }}
            - --node-name=$(NODE_NAME)
            {{- end }}
            {{- if $agent.capture }}
            - --capture
            {{- end }}
            {{- include "probelens.commonArgs" $agent | trim | nindent 12 }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: PROBELENS_TARGET_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: PROBELENS_TARGET_POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            # Adds to what envFrom sets. A reference to nothing has no `=`, and is ignored.
            - name: OTEL_RESOURCE_ATTRIBUTES
              value: {{ printf "k8s.node.name=$(NODE_NAME),%s" (get $env "OTEL_RESOURCE_ATTRIBUTES" | default "$(OTEL_RESOURCE_ATTRIBUTES)") | quote }}
            {{- include "probelens.variables" (omit $env "OTEL_RESOURCE_ATTRIBUTES") | trim | nindent 12 }}
          {{- include "probelens.container" $agent | trim | nindent 10 }}
          volumeMounts:
            - name: pod-logs
              mountPath: /var/log/pods
              readOnly: true
      volumes:
        - name: pod-logs
          hostPath:
            path: /var/log/pods
            type: Directory
      {{- include "probelens.pullSecrets" .Values.image | trim | nindent 6 }}
      {{- include "probelens.scheduling" $agent | trim | nindent 6 }}
{{- end }}
