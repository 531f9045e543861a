# Cases from application-gateway-kubernetes-ingress f42103d and cloud-provider-azure 7b31c76. The
# format is described in cases.rs.

# Application Gateway: pkg/appgw.
- name: a copied probe brings Kubernetes's timing
  class: &agic azure-application-gateway
  ingress: {rules: [{host: shop.example.com, http: &root {paths: [{path: /, pathType: Prefix, backend: &web {service: {name: web, port: {number: 80}}}}]}}]}
  check: {protocol: HTTP, path: /ready, host: shop.example.com, interval_seconds: 10, timeout_seconds: 1}
- name: liveness is copied where readiness only connects
  class: *agic
  container: {readinessProbe: &tcp {tcpSocket: {port: 8080}}, livenessProbe: {httpGet: {path: /live, port: 8080}, periodSeconds: 20, timeoutSeconds: 4}}
  check: {path: /live, interval_seconds: 20, timeout_seconds: 4}
- name: a probe's port by name
  class: *agic
  container: &admin {ports: [{containerPort: 8080}, {name: admin, containerPort: 9090}], readinessProbe: {httpGet: {path: /ready, port: admin}}}
  check: {path: /ready, port: 9090}
- name: with no probe the prefix is asked
  class: *agic
  on_ingress: {AGIC/backend-path-prefix: /v2/}
  container: {readinessProbe: *tcp}
  check: {path: /v2/, interval_seconds: 30, timeout_seconds: 30}
- name: the rule's path loses its star
  class: *agic
  ingress: {rules: [{http: {paths: [{path: /api/*, pathType: ImplementationSpecific, backend: *web}]}}]}
  container: {readinessProbe: *tcp}
  check: {path: /api/}
- name: the first host with no wildcard is sent
  class: *agic
  on_ingress: {AGIC/hostname-extension: "*.example.org, www.example.org"}
  ingress: {rules: [{host: "*.example.com", http: *root}]}
  check: {host: www.example.org}
- name: the probe's own host name beats the backend's
  class: *agic
  on_ingress: {AGIC/backend-hostname: inner.example.com, AGIC/health-probe-hostname: probe.example.com}
  check: {host: probe.example.com}
- name: the backend's host name beats a Host header
  class: *agic
  on_ingress: {AGIC/backend-hostname: web.example.net}
  container: {readinessProbe: {httpGet: {path: /ready, port: 8080, httpHeaders: [{name: Host, value: localhost}]}}}
  check: {host: web.example.net}
- name: annotations beat the probe field by field
  class: *agic
  on_ingress: {AGIC/health-probe-status-codes: "200-299, 401", AGIC/health-probe-interval: "25"}
  container: {readinessProbe: {httpGet: &ready {path: /ready, port: 8080}, periodSeconds: 8, timeoutSeconds: 3}}
  check: {statuses: [200-299, "401"], interval_seconds: 25, timeout_seconds: 3}
- name: a probe's great threshold is cut, and not refused
  class: *agic
  container: {readinessProbe: {httpGet: *ready, failureThreshold: 60}}
  check: {path: /ready}
- name: the Ingress may name the targetPort
  class: *agic
  ingress: {rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 8080}}}}]}}]}
  check: {path: /ready}
- name: a TLS probe and plain requests
  class: *agic
  container: &tls {readinessProbe: {httpGet: {<<: *ready, scheme: HTTPS}}}
  faults: [protocol-mismatch/traffic]
- name: port 443 in front of a plain port
  class: *agic
  ingress: {rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 443}}}}]}}]}
  service: {ports: [{port: 443, targetPort: 8080}]}
  container: {readinessProbe: *tcp}
  faults: [protocol-mismatch]
- name: the kubelet needs no slash, and the gateway does
  class: *agic
  container: {readinessProbe: {httpGet: {path: ready, port: 8080}}}
  faults: [invalid-health-check]

# The load balancer: pkg/provider.
- name: a port's keys beat its appProtocol and the Service's keys
  service: {type: LoadBalancer, ports: [{port: 80, targetPort: 8080, appProtocol: tcp}]}
  on_service: {PORT80/protocol: Https, PORT80/request-path: /ready, PORT80/interval: "7", PROBE/request-path: /all, PROBE/interval: "20"}
  container: *tls
  check: {protocol: HTTPS, path: /ready, interval_seconds: 7}
- name: any other appProtocol means TCP
  service: {type: LoadBalancer, ports: [{port: 80, targetPort: 8080, appProtocol: kubernetes.io/ws}]}
  on_service: {PROBE/protocol: http}
  check: {protocol: TCP}
- name: a port's name in any case
  service: {type: LoadBalancer, ports: [&main {name: web, port: 80, targetPort: 8080, nodePort: 30080}, {name: admin, port: 81, targetPort: 9090, nodePort: 30090}]}
  on_service: {<<: &http {PROBE/protocol: http, PROBE/request-path: /ready}, PORT80/port: ADMIN}
  container: *admin
  check: {port: 30090}
- name: the Local policy keeps only the timing
  service: &local {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 32100, ports: [*main]}
  on_service: {<<: *http, PROBE/interval: "9"}
  check: {protocol: HTTP, path: /healthz, port: 32100, interval_seconds: 9}
- name: a port that is named escapes the Local policy's probe
  service: *local
  on_service: {<<: *http, PORT80/port: "80"}
  check: {protocol: HTTP, path: /ready, port: 30080}
- name: two probes of 59 s are allowed
  service: &plain {type: LoadBalancer}
  on_service: {<<: *http, PROBE/interval: "59"}
  check: {interval_seconds: 59}
- name: four of 30 s are not
  service: *plain
  on_service: {<<: *http, PROBE/interval: "30", PORT80/num-of-probe: "4"}
  faults: &malformed [invalid-annotation/malformed]
- name: one probe is too few
  service: *plain
  on_service: {<<: *http, PROBE/num-of-probe: "1"}
  faults: *malformed
- name: a name that only the container has
  service: *plain
  on_service: {<<: *http, PORT80/port: admin}
  container: *admin
  faults: *malformed
- name: the idle timeout is in minutes
  service: *plain
  on_service: {<<: *http, service.beta.kubernetes.io/azure-load-balancer-tcp-idle-timeout: "300"}
  faults: *malformed
