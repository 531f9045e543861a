# The format is described in cases.rs.
- name: a TCP probe
  flags: [--provider=azure]
  service: {type: LoadBalancer}
  says: [TCP on port 8080]
- name: appProtocol makes it GET /
  flags: [--provider=azure]
  service: {type: LoadBalancer, ports: [{port: 80, targetPort: 8080, appProtocol: http}]}
  faults: [path-mismatch/app-protocol]
  says: ['PORT80/request-path: /ready', connections hang]
- name: appProtocol beats the Service's protocol
  on_service: {PROBE/protocol: tcp}
  service: {type: LoadBalancer, ports: [{port: 80, targetPort: 8080, appProtocol: http}]}
  faults: [path-mismatch/app-protocol]
- name: a health port that no nodePort leads to
  flags: [--provider=azure]
  service: {type: LoadBalancer, ports: [{port: 80, targetPort: 8080, appProtocol: http}]}
  container: {readinessProbe: {httpGet: {path: /healthz, port: 10254}}}
  faults: [path-mismatch/app-protocol]
  says: ['PORT80/protocol: tcp']
- name: the usual cure for ingress-nginx
  on_service: {PROBE/request-path: /healthz}
  service: {type: LoadBalancer, ports: [{port: 80, targetPort: 8080, appProtocol: http}]}
  container: {readinessProbe: {httpGet: {path: /healthz, port: 10254}}}
- name: a health port of the Service
  flags: [--provider=azure]
  service: {type: LoadBalancer, ports: [{name: web, port: 80, targetPort: 8080, appProtocol: http}, {name: status, port: 15021}]}
  container: {readinessProbe: {httpGet: {path: /ready, port: 15021}}}
  faults: [path-mismatch/app-protocol]
  says: ['PORT80/port: "15021"']
- name: Local ignores appProtocol
  flags: [--provider=azure]
  service: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80, targetPort: 8080, appProtocol: http}]}
  says: [HTTP /healthz]
- name: a path with no protocol
  on_service: {PROBE/request-path: /ready}
  service: {type: LoadBalancer}
  faults: [invalid-annotation/ignored]
- name: a port of the pod, taken as one of the node
  on_service: {PORT80/protocol: http, PORT80/request-path: /ready, PORT80/port: "8080"}
  service: {type: LoadBalancer}
  faults: [wrong-check-port]
- name: probes that take too long
  on_service: {PROBE/interval: "30", PROBE/num-of-probe: "4"}
  service: {type: LoadBalancer}
  faults: [invalid-annotation/malformed]

- name: Application Gateway copies the probe
  class: azure-application-gateway
  says: [HTTP /ready on port 8080]
- name: a backend named by its targetPort
  class: azure-application-gateway
  ingress: {rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 8080}}}}]}}]}
- name: a container that declares no port
  class: ""
  on_ingress: {kubernetes.io/ingress.class: azure/application-gateway}
  container: {ports: null}
  faults: [probe-not-adopted/port-undeclared]
- name: the liveness probe stands in
  class: azure-application-gateway
  container: {readinessProbe: null, livenessProbe: {httpGet: {path: /live, port: 9000}}}
  says: [HTTP /live on port 9000, the liveness probe]
- name: a default backend gets neither probe nor annotation
  class: azure-application-gateway
  on_ingress: {AGIC/health-probe-path: /ready}
  ingress: {rules: null, defaultBackend: {service: {name: web, port: {number: 80}}}}
  faults: [probe-not-adopted/default-backend]
- name: an annotation with another path
  class: azure-application-gateway
  on_ingress: {AGIC/health-probe-path: /old}
  faults: [path-mismatch]
- name: an annotation on the Service
  class: azure-application-gateway
  on_service: {AGIC/health-probe-path: /ready}
  faults: [invalid-annotation/misplaced]
- name: a number that is ignored
  class: azure-application-gateway
  on_ingress: {AGIC/health-probe-timeout: 5s}
  faults: [invalid-annotation/malformed]
- name: a pod that speaks TLS
  class: azure-application-gateway
  container: {readinessProbe: {httpGet: {path: /ready, port: 8080, scheme: HTTPS}}}
  faults: [protocol-mismatch/traffic]
- name: a probe over TLS on another port
  class: azure-application-gateway
  container: {readinessProbe: {httpGet: {path: /ready, port: 9000, scheme: HTTPS}}}
  faults: [protocol-mismatch]
  has_only_advice: true
- name: the root of kube-proxy's own port
  service: {type: LoadBalancer}
  on_service: {PORT80/port: "10256", PORT80/protocol: http}
  faults: [path-mismatch/kube-proxy]
- name: with HA ports only the first gets a probe
  service: {type: LoadBalancer, ports: [{name: web, port: 80, targetPort: 8080}, {name: more, port: 81, targetPort: 8080, appProtocol: http}]}
  on_service: {service.beta.kubernetes.io/azure-load-balancer-internal: "true", service.beta.kubernetes.io/azure-load-balancer-enable-high-availability-ports: "true"}
- name: with the Local policy a port's timing is not read
  service: {type: LoadBalancer, externalTrafficPolicy: Local}
  on_service: {PORT80/interval: "1", PROBE/interval: "10"}
  check: {path: /healthz, interval_seconds: 10}
- name: SCTP on a public load balancer
  flags: [--provider=azure]
  service: {type: LoadBalancer, ports: [{name: web, port: 80, targetPort: 8080}, {name: signal, port: 2905, protocol: SCTP}]}
  faults: [wrong-service-type/unsupported]
  has_only_advice: true
- name: a probe's path with no slash
  class: &agic azure-application-gateway
  container: {readinessProbe: {httpGet: {path: ready, port: 8080}}}
  faults: [invalid-health-check]
  says: [refuses its whole update]
- name: an annotated path with no slash
  class: *agic
  on_ingress: {AGIC/health-probe-path: ready}
  faults: [invalid-annotation/malformed]
  says: [refuses its whole update]
- name: a threshold that the gateway refuses
  class: *agic
  on_ingress: {AGIC/health-probe-unhealthy-threshold: "21"}
  faults: [invalid-annotation/malformed]
  says: [refuses its whole update]
- name: a threshold that the controller ignores
  class: *agic
  on_ingress: {AGIC/health-probe-unhealthy-threshold: "0"}
  faults: [invalid-annotation/malformed]
  says: [will not use it]
- name: the Service's port 443 makes only the probe HTTPS
  class: *agic
  ingress: {rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 443}}}}]}}]}
  service: {ports: [{port: 443, targetPort: 8080}]}
  container: {readinessProbe: {tcpSocket: {port: 8080}}}
  faults: [protocol-mismatch]
- name: the annotation beats port 443 for requests too
  class: *agic
  on_ingress: {AGIC/backend-protocol: http}
  service: {ports: [{port: 80, targetPort: 443}]}
  container: {ports: [{containerPort: 443, name: http}], readinessProbe: {httpGet: {path: /ready, port: 443}}}
- name: the probe's Host is dropped
  class: *agic
  container: {readinessProbe: {httpGet: {path: /ready, port: 8080, httpHeaders: [{name: Host, value: shop.example.com}]}}}
  faults: [probe-only-header]
- name: a certificate needs a root
  class: *agic
  on_ingress: {AGIC/backend-protocol: https}
  container: {readinessProbe: {httpGet: {path: /ready, port: 8080, scheme: HTTPS}}}
  says: ["info[untrusted-certificate]"]
- name: the class's name in the annotation
  class: ""
  on_ingress: {kubernetes.io/ingress.class: *agic}
  faults: [ignored-ingress]
- name: a redirect with no certificate
  class: *agic
  on_ingress: {AGIC/ssl-redirect: "true"}
  faults: [ignored-ingress]
  has_only_advice: true
- name: the controller cannot resolve a port
  class: *agic
  also: [{apiVersion: v1, kind: Event, metadata: {name: one}, type: Warning, reason: PortResolutionError, message: no port matched, involvedObject: {kind: Ingress, name: web}}]
  exit: 3
- name: the gateway refuses the controller's update
  class: *agic
  also: [{apiVersion: v1, kind: Event, metadata: {name: one, namespace: kube-system}, type: Warning, reason: FailedApplyingAppGwConfig, message: a probe is invalid, involvedObject: {kind: Pod, name: ingress-appgw-1}}]
  exit: 3
  says: [a probe is invalid]
- name: an idle timeout in seconds
  service: {type: LoadBalancer}
  on_service: {service.beta.kubernetes.io/azure-load-balancer-tcp-idle-timeout: "240"}
  faults: [invalid-annotation/malformed]
- name: a probe has no nodePort to ask
  flags: [--provider=azure]
  service: {type: LoadBalancer, allocateLoadBalancerNodePorts: false}
  faults: [wrong-service-type]
