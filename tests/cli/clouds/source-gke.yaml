# Cases from ingress-gce acbcf5d and gke-gateway-api fc40d60. The format is described in cases.rs.

# An Ingress: pkg/translator.
- name: through the nodes a minute is added to the period
  class: ""
  service: {type: NodePort}
  on_service: {cloud.google.com/neg: '{"ingress":false}'}
  container: {readinessProbe: {httpGet: &ready {path: /ready, port: 8080}, periodSeconds: 7, timeoutSeconds: 12}}
  check: {path: /ready, interval_seconds: 67, timeout_seconds: 12}
- name: a copied probe gets a slash, and keeps its Host
  class: ""
  on_service: &neg {cloud.google.com/neg: '{"ingress":true}'}
  container: {readinessProbe: {httpGet: {path: ready, port: 8080, httpHeaders: [{name: Host, value: web.example.net}]}}}
  check: {path: /ready, host: web.example.net, interval_seconds: 10, timeout_seconds: 1}
- name: a BackendConfig leaves the probe's other fields
  class: ""
  on_service: *neg
  backend_config: {healthCheck: {checkIntervalSec: 4}}
  container: {readinessProbe: {httpGet: *ready, timeoutSeconds: 3}}
  check: {path: /ready, interval_seconds: 4, timeout_seconds: 3}
- name: HTTP2 copies a probe over TLS
  class: ""
  on_service: {<<: *neg, cloud.google.com/app-protocols: '{"web":"HTTP2"}'}
  container: &tls {readinessProbe: {httpGet: {<<: *ready, scheme: HTTPS}}}
  check: {protocol: HTTP2, path: /ready}
- name: of two annotations of protocols the older counts
  class: ""
  on_service: {<<: *neg, cloud.google.com/app-protocols: '{"web":"HTTP"}', service.alpha.kubernetes.io/app-protocols: '{"web":"HTTPS"}'}
  container: *tls
  check: {protocol: HTTPS, path: /ready}
- name: a port's name picks its BackendConfig before its number
  class: ""
  on_service: {<<: *neg, cloud.google.com/backend-config: '{"default":"other","ports":{"80":"other","web":"web"}}'}
  backend_config: {healthCheck: {requestPath: /ready, port: 9090}}
  container: &admin {ports: [{containerPort: 8080}, {containerPort: 9090}], readinessProbe: {httpGet: {path: /ready, port: 9090}}}
  also: [{apiVersion: cloud.google.com/v1, kind: BackendConfig, metadata: {name: other}, spec: {healthCheck: {requestPath: /other}}}]
  check: {path: /ready, port: 9090, interval_seconds: 15, timeout_seconds: 15}
- name: a BackendConfig has no TCP check
  class: ""
  on_service: *neg
  backend_config: {healthCheck: {type: TCP}}
  faults: &invalid [invalid-health-check]
- name: a bad protocol counts on a port that is not used
  class: ""
  on_service: {<<: *neg, cloud.google.com/app-protocols: '{"web":"HTTP","admin":"TCP"}'}
  service: {ports: [{name: web, port: 80, targetPort: 8080}, {name: admin, port: 81, targetPort: 9090}]}
  faults: [invalid-annotation/malformed]
- name: a timeout beyond the copied period
  class: ""
  on_service: *neg
  backend_config: {healthCheck: {timeoutSec: 12}}
  faults: [timeout-exceeds-interval]
- name: a sample rate is no percentage
  class: ""
  on_service: *neg
  backend_config: {logging: {enable: true, sampleRate: 50}}
  faults: *invalid

# A Gateway: apis/networking/v1.
- name: a policy has its own timing, whatever the probe's
  gateway: &global gke-l7-global-external-managed
  policy: {type: HTTP, httpHealthCheck: {requestPath: /ready, host: web.example.net}}
  container: {readinessProbe: {httpGet: *ready, periodSeconds: 20, timeoutSeconds: 2}}
  check: {protocol: HTTP, path: /ready, host: web.example.net, port: null, interval_seconds: 5, timeout_seconds: 5}
- name: a policy with a fixed port
  gateway: gke-l7-rilb
  policy: {type: HTTP, httpHealthCheck: {requestPath: /ready, portSpecification: USE_FIXED_PORT, port: 9090}}
  container: *admin
  check: {path: /ready, port: 9090}
- name: a policy with no path asks the root
  gateway: *global
  policy: {type: HTTPS, httpsHealthCheck: {}}
  beside_policy: {timeoutSec: 2}
  service: {ports: [{port: 80, targetPort: 8080, appProtocol: HTTPS}]}
  container: {readinessProbe: {httpGet: {path: /, port: 8080, scheme: HTTPS}}}
  check: {protocol: HTTPS, path: /, interval_seconds: 5, timeout_seconds: 2}
- name: the timeout may equal the interval
  gateway: *global
  policy: {type: TCP, tcpHealthCheck: {}}
  beside_policy: {checkIntervalSec: 300, timeoutSec: 300, healthyThreshold: 1}
  container: {readinessProbe: {tcpSocket: {port: 8080}}}
  check: {protocol: TCP, interval_seconds: 300, timeout_seconds: 300}
- name: an interval below the default timeout
  gateway: *global
  policy: &right {type: HTTP, httpHealthCheck: {requestPath: /ready}}
  beside_policy: {checkIntervalSec: 3}
  faults: [timeout-exceeds-interval]
- name: the block of another type
  gateway: *global
  policy: {type: HTTP, httpsHealthCheck: {requestPath: /ready}}
  faults: *invalid
- name: the serving port and a number
  gateway: *global
  policy: {type: HTTP, httpHealthCheck: {requestPath: /ready, portSpecification: USE_SERVING_PORT, port: 8080}}
  faults: *invalid
- name: a host may have no port
  gateway: *global
  policy: {type: HTTP, httpHealthCheck: {requestPath: /ready, host: "shop.example.com:8080"}}
  faults: *invalid
- name: a threshold above ten
  gateway: *global
  policy: *right
  beside_policy: {unhealthyThreshold: 11}
  faults: *invalid
- name: Google sends only the first PROXY protocol
  gateway: *global
  policy: {type: HTTP, httpHealthCheck: {requestPath: /ready, proxyHeader: PROXY_V2}}
  faults: *invalid

# A LoadBalancer Service: pkg/l4/healthchecks.
- name: the Cluster policy asks kube-proxy's own port
  service: {type: LoadBalancer}
  on_service: &regional {cloud.google.com/l4-rbs: enabled}
  check: &of_node {protocol: HTTP, path: /healthz, port: 10256, interval_seconds: 8, timeout_seconds: 1}
- name: the Local policy asks the Service's
  service: &local {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 32100}
  on_service: *regional
  check: &of_service {path: /healthz, port: 32100, interval_seconds: 3, timeout_seconds: 1}
- name: so does the internal class
  service: {<<: *local, loadBalancerClass: networking.gke.io/l4-regional-internal}
  check: *of_service
- name: no BackendConfig is read for it
  service: {type: LoadBalancer}
  on_service: *regional
  backend_config: {healthCheck: {requestPath: /ready, checkIntervalSec: 20}}
  check: *of_node
