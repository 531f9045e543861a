image:
  # No image is published. Build one and push it to your registry: see docs/deploy.md.
  repository: probelens
  # A tag, or a digest as sha256:... Empty for the chart's appVersion.
  tag: ""
  pullSecrets: []

# One pod that judges every backend of the cluster. It meets Pod Security `restricted`.
watch:
  enabled: true
  # Raise findings as Events on the Ingress or route, and on the Service.
  events: true
  # Serve the page and /status to every pod. They show all namespaces' objects, with no login.
  # False serves them only to a port-forward.
  exposePage: false
  # Empty for every namespace.
  namespaces: []
  excludeNamespaces: []
  # Any PROBELENS_* or OTEL_* variable, by name, except PROBELENS_LISTEN.
  env: {}
  envFrom: []
  resources:
    requests:
      cpu: 20m
      memory: 64Mi
    limits:
      memory: 256Mi
  nodeSelector:
    kubernetes.io/os: linux
  affinity: {}
  tolerations: []
  priorityClassName: ""
  podAnnotations: {}

# A pod on each node that sees the checks which really arrive. It mounts the node's pod logs.
agent:
  enabled: true
  # Also read checks from the node's packets, for apps that log none. The agent then runs as root
  # with NET_RAW and hostNetwork, which Autopilot refuses. Needs watchPods.
  capture: false
  # Watch the node's pods for their workload, probes and readiness. False grants it no rights.
  watchPods: true
  # Raise findings as Events on their pods. Needs watchPods.
  events: true
  # Empty for every namespace.
  namespaces: []
  excludeNamespaces: [kube-system]
  # Any PROBELENS_* or OTEL_* variable, by name, except PROBELENS_LISTEN.
  env: {}
  # As in a container, such as a secretRef that holds OTEL_EXPORTER_OTLP_HEADERS.
  envFrom: []
  # Not root: group 0 is enough for logs of mode 0640. Set 0 where they are 0600.
  runAsUser: 65532
  # What `bench/run node` holds a full node to, with room to spare. No CPU limit: a throttled
  # reader falls behind.
  resources:
    requests:
      cpu: 20m
      memory: 32Mi
    limits:
      memory: 128Mi
  nodeSelector:
    kubernetes.io/os: linux
  affinity: {}
  tolerations:
    - operator: Exists
  priorityClassName: ""
  podAnnotations: {}

monitoring:
  # Each is true, false, or auto: on if the cluster has that system's resource types.
  prometheusOperator: auto
  managedPrometheus: auto
  # For the scrape and rule objects. kube-prometheus-stack wants `release: ITS-RELEASE-NAME`.
  labels: {}
  # Of scrapes and rules. The alerts are made for 15s to 60s.
  interval: 30s
  alerts: true
  # What to put before `docs/runbook.md` in each alert's runbook_url.
  runbookBaseUrl: ""

dashboard:
  # A ConfigMap for Grafana's dashboard sidecar.
  enabled: false
  labels:
    grafana_dashboard: "1"
