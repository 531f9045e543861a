{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- $env := $agent.env | default dict }}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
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
      securityContext:
        runAsNonRoot: {{ ne (int $agent.runAsUser) 0 }}
        runAsUser: {{ int $agent.runAsUser }}
        runAsGroup: 65532
        # containerd's logs are root:root with mode 0640.
        supplementalGroups: [0]
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: probelens
          image: "{{ .Values.image.repository }}{{ ternary "@" ":" (hasPrefix "sha256:" $tag) }}{{ $tag }}"
          args:
            - run
            - --pod-logs=/var/log/pods
            {{- if $agent.watchPods }}
            - --node-name=$(NODE_NAME)
            {{- end }}
            {{- range $agent.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- range $agent.excludeNamespaces }}
            {{- if not (has . ($agent.namespaces | default list)) }}
            - --exclude-namespace={{ . }}
            {{- end }}
            {{- end }}
            {{- if not $agent.events }}
            - --events=false
            {{- end }}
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
            {{- range $name, $value := omit $env "OTEL_RESOURCE_ATTRIBUTES" }}
            - name: {{ $name | quote }}
              {{- /* toJson keeps a large number out of exponent form. */}}
              value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
            {{- end }}
          {{- with $agent.envFrom }}
          envFrom:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - name: probelens
              containerPort: 19400
          # It listens once it has read back the end of every log.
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
          {{- with $agent.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: pod-logs
              mountPath: /var/log/pods
              readOnly: true
      volumes:
        - name: pod-logs
          hostPath:
            path: /var/log/pods
            type: Directory
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      {{- with $agent.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $agent.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $agent.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with $agent.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
{{- end }}
