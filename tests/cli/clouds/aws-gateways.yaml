# The Gateway API on AWS. The format is described in cases.rs.
- name: a route that is right
  gateway: &alb gateway.k8s.aws/alb
  target_group: {defaultConfiguration: &right {targetType: ip, healthCheckConfig: {healthCheckPath: /ready}}}
  check: {path: /ready, statuses: [200-399], interval_seconds: 15, origin: target-group-configuration}
- name: with no configuration the targets are nodes
  gateway: *alb
  faults: [wrong-service-type]
- name: the default path
  gateway: *alb
  service: {type: NodePort}
  faults: [path-mismatch/default-check]
- name: a route's check is taken whole
  gateway: *alb
  target_group:
    defaultConfiguration: *right
    routeConfigurations:
    - {routeIdentifier: {kind: HTTPRoute}, targetGroupProps: {healthCheckConfig: {healthCheckPath: /ready}}}
    - {routeIdentifier: {kind: HTTPRoute, namespace: default, name: web}, targetGroupProps: {healthCheckConfig: {healthCheckInterval: 30}}}
  check: {path: /, interval_seconds: 30}
  faults: [path-mismatch/default-check]
- name: the Gateway's default is copied and left alone
  also:
  - {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: edge}, spec: {gatewayClassName: any, infrastructure: {parametersRef: {group: gateway.k8s.aws, kind: LoadBalancerConfiguration, name: edge}}}}
  - {apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: web}, spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: web, port: 80}]}]}}
  - {apiVersion: gateway.k8s.aws/v1, kind: LoadBalancerConfiguration, metadata: {name: edge}, spec: {defaultTargetGroupConfiguration: {name: shared}}}
  - {apiVersion: gateway.k8s.aws/v1, kind: TargetGroupConfiguration, metadata: {name: shared}, spec: {defaultConfiguration: {targetType: ip, healthCheckConfig: {healthCheckPath: /up, healthCheckInterval: 20}}}}
  check: {path: /up}
  faults: [path-mismatch]
  says: [targetReference, "healthCheckInterval: 20"]
- name: a misspelt field
  gateway: *alb
  target_group: {defaultConfiguration: {targetType: ip, healthCheckConfig: {healthcheckPath: /ready}}}
  faults: [invalid-health-check]
- name: a port as a number
  gateway: *alb
  target_group: {defaultConfiguration: {targetType: ip, healthCheckConfig: {healthCheckPath: /ready, healthCheckPort: 8080}}}
  faults: [invalid-health-check]
- name: a timeout as long as the interval
  gateway: *alb
  target_group: {defaultConfiguration: {targetType: ip, healthCheckConfig: {healthCheckPath: /ready, healthCheckInterval: 5}}}
  faults: [timeout-exceeds-interval]
- name: gRPC behind HTTPS
  gateway: *alb
  listeners: [{name: tls, protocol: HTTPS, port: 443}]
  route: {kind: GRPCRoute}
  container: &grpc {readinessProbe: {grpc: {port: 8080}}}
  target_group: {defaultConfiguration: {targetType: ip, healthCheckConfig: {healthCheckPath: /grpc.health.v1.Health/Check}}}
  faults: [status-mismatch/grpc]
- name: behind HTTP the version is not read
  gateway: *alb
  target_group: {defaultConfiguration: {<<: *right, protocolVersion: GRPC}}
  check: {protocol: HTTP}
- name: a listener that is not there
  gateway: *alb
  route: {spec: {parentRefs: [{name: edge, sectionName: https}]}}
  target_group: {defaultConfiguration: *right}
  faults: [invalid-ingress/listener]
  has_only_advice: true
- name: a Service of another namespace
  flags: [--strict]
  gateway: *alb
  listeners: [{name: http, protocol: HTTP, port: 80, allowedRoutes: {namespaces: {from: All}}}]
  route: {metadata: {namespace: front}, spec: {parentRefs: [{name: edge, namespace: default}], rules: [{backendRefs: [{name: web, namespace: default, port: 80}]}]}}
  target_group: {defaultConfiguration: *right}
  faults: [invalid-ingress/no-grant]
- name: an NLB connects
  gateway: &nlb gateway.k8s.aws/nlb
  listeners: &tcp [{name: tcp, protocol: TCP, port: 80}]
  route: {kind: TCPRoute}
  target_group: {defaultConfiguration: {targetType: ip}}
  check: {protocol: TCP, interval_seconds: 15}
- name: an NLB's path needs a protocol
  gateway: *nlb
  listeners: *tcp
  route: {kind: TCPRoute}
  target_group: {defaultConfiguration: *right}
  faults: [invalid-health-check]
- name: an NLB with the Local policy
  gateway: *nlb
  listeners: *tcp
  route: {kind: TCPRoute}
  service: {type: LoadBalancer, loadBalancerClass: example.com/none, externalTrafficPolicy: Local, healthCheckNodePort: 32000}
  check: {path: /healthz, port: 32000, interval_seconds: 10, timeout_seconds: 6}
- name: one port's protocol is not set for its siblings
  gateway: *alb
  target_group: {defaultConfiguration: *right}
  service: {ports: [{name: web, port: 80, targetPort: 8080}, {name: admin, port: 81, targetPort: 9090}]}
  container:
    ports: [{containerPort: 8080}, {containerPort: 9090}]
    readinessProbe: {httpGet: {path: /ready, port: 8080, scheme: HTTPS}}
  route: {spec: {rules: [{backendRefs: [{name: web, port: 80}]}, {backendRefs: [{name: web, port: 81}]}]}}
  faults: [protocol-mismatch, wrong-check-port/other-port]
  says: [a Service of its own]
  has_only_advice: true
