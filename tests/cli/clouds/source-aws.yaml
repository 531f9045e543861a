# Cases from aws-load-balancer-controller 225f445, cloud-provider-aws 63ec440, the limits of AWS's
# API, and the guide to EKS Auto Mode. The format is described in cases.rs.

# An ALB: pkg/ingress.
- name: the Service overrides some keys, and the Ingress keeps the rest
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /old, ALB/healthcheck-interval-seconds: "40", ALB/healthcheck-timeout-seconds: "9"}
  on_service: {ALB/healthcheck-path: /ready, ALB/healthcheck-interval-seconds: "20"}
  check: {path: /ready, interval_seconds: 20, timeout_seconds: 9}
- name: a bad value that the Service overrides is never parsed
  class: alb
  on_ingress: {<<: &alb {ALB/target-type: ip, ALB/healthcheck-path: /ready}, ALB/healthcheck-interval-seconds: 30s}
  on_service: {ALB/healthcheck-interval-seconds: "30"}
  check: {interval_seconds: 30}
- name: the check takes the backend's protocol
  class: alb
  on_ingress: *alb
  on_service: {ALB/backend-protocol: HTTPS}
  container: &tls {readinessProbe: {httpGet: {path: /ready, port: 8080, scheme: HTTPS}}}
  check: {protocol: HTTPS, port: null, statuses: ["200"]}
- name: a plain health port beside a TLS backend
  class: alb
  on_ingress: {<<: *alb, ALB/backend-protocol: HTTPS, ALB/healthcheck-protocol: HTTP, ALB/healthcheck-port: "9090"}
  container: &admin {ports: [{containerPort: 8080}, {name: admin, containerPort: 9090}], readinessProbe: {httpGet: {path: /ready, port: 9090}}}
  check: {protocol: HTTP, port: 9090}
- name: for pods, a port's name gives its targetPort
  class: alb
  on_ingress: {<<: *alb, ALB/healthcheck-port: admin}
  service: {ports: &two [{name: web, port: 80, targetPort: 8080}, {name: admin, port: 81, targetPort: 9090}]}
  container: *admin
  check: {port: 9090}
- name: for nodes, it gives its nodePort
  class: alb
  on_ingress: {ALB/healthcheck-path: /ready, ALB/healthcheck-port: admin}
  service: {type: NodePort, ports: [{name: web, port: 80, targetPort: 8080, nodePort: 30080}, {name: admin, port: 81, targetPort: 9090, nodePort: 30090}]}
  container: *admin
  check: {port: 30090}
- name: a gRPC check has its own method and code
  class: alb
  on_ingress: &grpc {ALB/target-type: ip, ALB/backend-protocol-version: GRPC, ALB/certificate-arn: arn}
  container: &grpc_probe {readinessProbe: {grpc: {port: 8080}}}
  check: {path: /AWS.ALB/healthcheck, statuses: ["12"], interval_seconds: 15, timeout_seconds: 5}
- name: the class's target type hides a bad one
  class: alb
  on_ingress: {<<: *alb, ALB/target-type: pod}
  also:
  - &class {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: alb}, spec: {controller: ingress.k8s.aws/alb, parameters: {apiGroup: elbv2.k8s.aws, kind: IngressClassParams, name: alb}}}
  - &parameters {apiVersion: elbv2.k8s.aws/v1beta1, kind: IngressClassParams, metadata: {name: alb}, spec: {targetType: ip, scheme: internal}}
  check: {path: /ready}
- name: every setting at its greatest
  class: alb
  on_ingress: {<<: *alb, ALB/healthcheck-interval-seconds: "300", ALB/healthcheck-timeout-seconds: "120", ALB/healthy-threshold-count: "10", ALB/unhealthy-threshold-count: "10", ALB/success-codes: 200-499}
  check: {interval_seconds: 300, timeout_seconds: 120, statuses: [200-499]}
- name: an action may give its port as a string
  class: alb
  on_ingress: {<<: *alb, ALB/actions.on: '{"type":"forward","forwardConfig":{"targetGroups":[{"serviceName":"web","servicePort":"80"}]}}'}
  on_service: {ALB/success-codes: "200,204"}
  ingress: &action {rules: null, defaultBackend: {service: {name: "on", port: {name: use-annotation}}}}
  check: {path: /ready, statuses: ["200", "204"]}
- name: members of equal order keep their own checks
  class: alb
  on_ingress: {<<: &member {<<: *alb, ALB/group.name: shop}, ALB/group.order: "-5", ALB/healthcheck-interval-seconds: "60"}
  on_other_ingress: {<<: *member, ALB/group.order: "-5"}
  check: {interval_seconds: 15}
- name: the class's scheme ends a conflict
  class: alb
  on_ingress: {<<: *member, ALB/scheme: internal}
  on_other_ingress: {<<: *member, ALB/scheme: internet-facing}
  also: [*class, *parameters]
- name: a redirect may go to another member's listener
  class: alb
  on_ingress: {<<: *member, ALB/ssl-redirect: "443", ALB/certificate-arn: arn, ALB/listen-ports: '[{"HTTP":80},{"HTTPS":8443}]'}
  on_other_ingress: {<<: *member, ALB/certificate-arn: arn}
- name: an ALB's protocol in lower case
  class: alb
  on_ingress: {<<: *alb, ALB/healthcheck-protocol: http}
  faults: &malformed [invalid-annotation/malformed]
- name: a port's name that leads to another name
  class: alb
  on_ingress: {<<: *alb, ALB/healthcheck-port: web}
  service: {ports: [{name: web, port: 80, targetPort: app}]}
  container: {ports: [{name: app, containerPort: 8080}]}
  faults: [wrong-check-port]
- name: an ALB accepts no status above 499
  class: alb
  on_ingress: {<<: *alb, ALB/success-codes: 200-503}
  faults: *malformed
- name: 200 is no code of gRPC
  class: alb
  on_ingress: {<<: *grpc, ALB/success-codes: "200"}
  container: *grpc_probe
  faults: *malformed
- name: HTTP/2 needs an HTTPS listener too
  class: alb
  on_ingress: {<<: *alb, ALB/backend-protocol-version: HTTP2}
  faults: [invalid-ingress/listener]
  has_only_advice: true
- name: IPv6 as the second family counts
  class: alb
  on_ingress: *alb
  service: {ipFamilies: [IPv4, IPv6]}
  faults: [wrong-service-type/ipv6]
- name: only one of two target groups has a weight
  class: alb
  on_ingress: {<<: *alb, ALB/actions.on: '{"type":"forward","forwardConfig":{"targetGroups":[{"serviceName":"web","servicePort":80,"weight":90},{"serviceName":"api","servicePort":80}]}}'}
  ingress: *action
  faults: *malformed
  has_only_advice: true
- name: members give one port two protocols
  class: alb
  on_ingress: {<<: *member, ALB/listen-ports: '[{"HTTP":8443}]'}
  on_other_ingress: {<<: *member, ALB/listen-ports: '[{"HTTPS":8443}]', ALB/certificate-arn: arn}
  faults: [invalid-ingress/group, invalid-ingress/stopped]
  has_only_advice: true
- name: a redirect with only the default listener
  class: alb
  on_ingress: {<<: *alb, ALB/ssl-redirect: "443"}
  also: [*class, *parameters]
  faults: [invalid-ingress/listener]
  has_only_advice: true
  says: ["critical[invalid-ingress]"]
- name: a Prefix path that ends in a star
  class: alb
  on_ingress: *alb
  ingress: {rules: [{http: {paths: [{path: /api/*, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
  faults: [invalid-ingress/wildcard-path]
- name: an attribute with a colon for its equals sign
  class: alb
  on_ingress: {<<: *alb, ALB/target-group-attributes: "deregistration_delay.timeout_seconds:30"}
  faults: *malformed
  has_only_advice: true

# An NLB: pkg/service.
- name: an NLB's protocol in any case
  service: &nlb {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb}
  on_service: {<<: &http {NLB/nlb-target-type: ip, NLB/healthcheck-protocol: HTTP, NLB/healthcheck-path: /ready}, NLB/healthcheck-protocol: https}
  container: *tls
  check: {protocol: HTTPS, path: /ready, statuses: [200-399], interval_seconds: 10, timeout_seconds: 10}
- name: nodes with the Local policy are asked through kube-proxy
  service: {<<: &local {externalTrafficPolicy: Local, healthCheckNodePort: 32100}, type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb}
  on_service: {NLB/nlb-target-type: instance}
  check: {protocol: HTTP, path: /healthz, port: 32100, interval_seconds: 10, timeout_seconds: 6}
- name: the type nlb-ip beats the target type
  service: {<<: *local, type: LoadBalancer}
  on_service: {NLB/type: nlb-ip, NLB/nlb-target-type: instance}
  check: {protocol: TCP, port: null, timeout_seconds: 10}
- name: one named port serves for all
  service: {<<: *nlb, ports: *two}
  on_service: {<<: *http, NLB/healthcheck-port: admin}
  container: *admin
  check: {port: 9090}
- name: an NLB accepts statuses up to 599
  service: *nlb
  on_service: {<<: *http, NLB/healthcheck-success-codes: 200-599}
  check: {statuses: [200-599]}
- name: a TLS listener leaves the check on TCP
  service: *nlb
  on_service: {NLB/nlb-target-type: ip, NLB/ssl-cert: arn, NLB/ssl-ports: web, NLB/backend-protocol: ssl}
  check: {protocol: TCP}
- name: pods as targets need no nodePort
  service: {<<: *nlb, allocateLoadBalancerNodePorts: false}
  on_service: {<<: *http, NLB/healthcheck-interval: "5", NLB/healthcheck-timeout: "4"}
  check: {interval_seconds: 5, timeout_seconds: 4}
- name: the PROXY protocol takes only a star
  service: *nlb
  on_service: {<<: *http, NLB/proxy-protocol: "true"}
  faults: *malformed
  has_only_advice: true
- name: its list of ports takes only numbers
  service: *nlb
  on_service: {<<: *http, NLB/proxy-protocol-per-target-group: web}
  faults: *malformed
  has_only_advice: true
- name: an NLB has no SSL check
  service: *nlb
  on_service: {NLB/nlb-target-type: ip, NLB/healthcheck-protocol: SSL}
  faults: *malformed
- name: a TLS port that the Service lacks
  service: *nlb
  on_service: {<<: *http, NLB/ssl-cert: arn, NLB/ssl-ports: "443"}
  faults: *malformed
  has_only_advice: true
- name: a threshold below two
  service: *nlb
  on_service: {<<: *http, NLB/healthcheck-healthy-threshold: "1"}
  faults: *malformed
- name: the name of a container's port
  service: *nlb
  on_service: {<<: *http, NLB/healthcheck-port: admin}
  container: *admin
  faults: *malformed
- name: an IPv6 Service behind an IPv4 NLB
  service: {<<: *nlb, ipFamilies: [IPv6]}
  on_service: *http
  faults: [wrong-service-type/ipv6]

# The older cloud provider: pkg/providers/v1.
- name: a Classic Load Balancer's timing
  service: {type: LoadBalancer}
  on_service: &old {NLB/healthcheck-protocol: HTTP, NLB/healthcheck-path: /ready}
  check: {protocol: HTTP, path: /ready, interval_seconds: 10, timeout_seconds: 5}
- name: the older NLB's timing
  service: {type: LoadBalancer}
  on_service: {NLB/type: nlb}
  check: {protocol: TCP, interval_seconds: 30, timeout_seconds: 10}
- name: a Classic Load Balancer with the Local policy
  flags: [--provider=aws]
  service: {<<: *local, type: LoadBalancer}
  check: {protocol: HTTP, path: /healthz, port: 32100, interval_seconds: 10, timeout_seconds: 5}
- name: the older NLB wants a number as its port
  service: {type: LoadBalancer}
  on_service: {<<: *old, NLB/type: nlb, NLB/healthcheck-port: web}
  faults: *malformed
- name: affinity by client is refused
  service: {type: LoadBalancer, sessionAffinity: ClientIP}
  on_service: *old
  faults: [wrong-service-type/unsupported]

# Gateways and bindings: pkg/gateway and webhooks/elbv2.
- name: a Gateway's check follows its target group's protocol
  gateway: &gateway gateway.k8s.aws/alb
  target_group: {defaultConfiguration: {<<: &group {targetType: ip, healthCheckConfig: {healthCheckPath: /ready}}, protocol: HTTPS}}
  container: *tls
  check: {protocol: HTTPS, path: /ready, statuses: [200-399], interval_seconds: 15, timeout_seconds: 5}
- name: an entry for the namespace beats one for the kind
  gateway: *gateway
  target_group:
    defaultConfiguration: {targetType: ip, healthCheckConfig: {healthCheckPath: /default, healthCheckInterval: 60}}
    routeConfigurations:
    - {routeIdentifier: {kind: HTTPRoute}, targetGroupProps: {healthCheckConfig: {healthCheckPath: /kind}}}
    - {routeIdentifier: {kind: HTTPRoute, namespace: default}, targetGroupProps: {healthCheckConfig: {healthCheckPath: /ready}}}
  check: {path: /ready, interval_seconds: 15}
- name: the target type is inherited, and no part of the check
  target_group: {defaultConfiguration: {healthCheckConfig: {healthCheckPath: /ready}}}
  also:
  - {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: edge}, spec: {gatewayClassName: any, infrastructure: {parametersRef: {group: gateway.k8s.aws, kind: LoadBalancerConfiguration, name: edge}}}}
  - {apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: web}, spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: web, port: 80}]}]}}
  - {apiVersion: gateway.k8s.aws/v1, kind: LoadBalancerConfiguration, metadata: {name: edge}, spec: {defaultTargetGroupConfiguration: {name: shared}}}
  - {apiVersion: gateway.k8s.aws/v1, kind: TargetGroupConfiguration, metadata: {name: shared}, spec: {defaultConfiguration: {targetType: ip, healthCheckConfig: {healthCheckInterval: 45}}}}
  check: {path: /ready, interval_seconds: 15}
- name: a Gateway's nodes and a ClusterIP
  gateway: *gateway
  target_group: {defaultConfiguration: {<<: *group, targetType: instance}}
  faults: [wrong-service-type]
- name: an ALB has no TCP target group
  gateway: *gateway
  target_group: {defaultConfiguration: {<<: *group, protocol: TCP}}
  faults: [invalid-health-check]
- name: a binding selects nodes for pods
  also:
  - &binding
    apiVersion: elbv2.k8s.aws/v1beta1
    kind: TargetGroupBinding
    metadata: {name: web}
    spec: {<<: &bound {targetGroupARN: arn, serviceRef: {name: web, port: 80}}, targetType: ip, nodeSelector: {matchLabels: {pool: web}}}
  faults: [invalid-ingress/binding]
- name: a binding has the pod's port
  also: [{<<: *binding, spec: {<<: *bound, serviceRef: {name: web, port: 8080}}}]
  faults: [invalid-ingress/no-such-port]
  has_only_advice: true
- name: Auto Mode wants a binding's target type
  also: [{<<: *binding, apiVersion: eks.amazonaws.com/v1, spec: *bound}]
  faults: [invalid-ingress/binding]
  has_only_advice: true
- name: Auto Mode's NLB reads the same annotations
  service: {type: LoadBalancer, loadBalancerClass: eks.amazonaws.com/nlb}
  on_service: {<<: *http, NLB/healthcheck-port: "9090"}
  container: *admin
  check: {protocol: HTTP, path: /ready, port: 9090}
