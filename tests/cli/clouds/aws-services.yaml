# NLBs, the older cloud provider and bindings. The format is described in cases.rs.
- name: the PROXY protocol by an attribute, to kube-proxy
  service: &local {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb, externalTrafficPolicy: Local}
  on_service: {NLB/target-group-attributes: proxy_protocol_v2.enabled=true}
  faults: [protocol-mismatch/proxy-protocol]
- name: the same by one port's attribute
  service: *local
  on_service: {NLB/target-group-attributes.80: proxy_protocol_v2.enabled=true}
  faults: [protocol-mismatch/proxy-protocol]
- name: the same by a list of ports
  service: *local
  on_service: {NLB/proxy-protocol-per-target-group: "80"}
  faults: [protocol-mismatch/proxy-protocol]
- name: a list without this port turns it off
  service: *local
  on_service: {NLB/target-group-attributes: proxy_protocol_v2.enabled=true, NLB/proxy-protocol-per-target-group: "443"}
  says: [unhealthy by design]
- name: the PROXY protocol as true
  service: &nlb {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb}
  on_service: {NLB/proxy-protocol: "true"}
  faults: [invalid-annotation/malformed]
  has_only_advice: true
- name: HTTPS to kube-proxy
  service: *local
  on_service: {NLB/healthcheck-protocol: HTTPS}
  faults: [protocol-mismatch/kube-proxy]
- name: the root of kube-proxy's own port
  service: *nlb
  on_service: {NLB/healthcheck-protocol: HTTP, NLB/healthcheck-port: "10256"}
  faults: [path-mismatch/kube-proxy]
- name: UDP gets a check over TCP
  service: {<<: *nlb, ports: [{port: 53, targetPort: 5353, protocol: UDP}]}
  on_service: {NLB/nlb-target-type: ip}
  container: {ports: [{containerPort: 5353, protocol: UDP}]}
  faults: [wrong-check-port/udp]
- name: one number for TCP and UDP
  service: {<<: *nlb, ports: [{name: tcp, port: 80, targetPort: 8080}, {name: udp, port: 80, targetPort: 8080, protocol: UDP}]}
  faults: [wrong-service-type/unsupported]
- name: an unknown target type means instance
  service: *nlb
  on_service: {NLB/nlb-target-type: IP}
  faults: [invalid-annotation/malformed]
  says: [will not use it, through every node]
- name: Elastic IPs for an internal NLB
  service: *nlb
  on_service: {NLB/scheme: internal, NLB/eip-allocations: eipalloc-1}
  faults: [invalid-annotation/malformed]
  has_only_advice: true
- name: TLS on a port that is not there
  service: *nlb
  on_service: {NLB/ssl-cert: arn, NLB/ssl-ports: "443"}
  faults: [invalid-annotation/malformed]
  has_only_advice: true
- name: the older provider's NLB
  service: {type: LoadBalancer}
  on_service: {NLB/type: nlb}
  check: {protocol: TCP, interval_seconds: 30, timeout_seconds: 10}
- name: the same with the Local policy
  service: {type: LoadBalancer, externalTrafficPolicy: Local}
  on_service: {NLB/type: nlb}
  check: {protocol: HTTP, path: /healthz, interval_seconds: 10}
  says: [unhealthy by design]
- name: the older provider takes no port's name
  service: {type: LoadBalancer}
  on_service: {NLB/type: nlb, NLB/healthcheck-port: web}
  faults: [invalid-annotation/malformed]
- name: a Classic Load Balancer over HTTP
  service: {type: LoadBalancer}
  on_service: {NLB/healthcheck-protocol: http, NLB/healthcheck-path: /ready}
  check: {protocol: HTTP, path: /ready, statuses: ["200"]}
- name: a Classic Load Balancer shakes hands with a plain port
  service: {type: LoadBalancer}
  on_service: {NLB/backend-protocol: https}
  faults: [protocol-mismatch]
  has_only_advice: true
- name: a Classic Load Balancer with session affinity
  flags: [--provider=aws]
  service: {type: LoadBalancer, sessionAffinity: ClientIP}
  faults: [wrong-service-type/unsupported]
- name: a binding of the user's own
  also:
  - &binding
    apiVersion: eks.amazonaws.com/v1
    kind: TargetGroupBinding
    metadata: {name: own}
    spec: &spec {serviceRef: {name: web, port: 80}, targetType: ip, targetGroupARN: "arn:aws:elasticloadbalancing:us-east-2:1:targetgroup/own/2"}
  exit: 3
  says: [describe-target-groups --region=us-east-2]
- name: a binding that names the targetPort
  also: [{<<: *binding, spec: {<<: *spec, serviceRef: {name: web, port: 8080}}}]
  faults: [invalid-ingress/no-such-port]
  has_only_advice: true
- name: a binding of nodes to a ClusterIP
  also: [{<<: *binding, spec: {<<: *spec, targetType: instance}}]
  faults: [wrong-service-type]
- name: a binding of pods with a nodeSelector
  also: [{<<: *binding, spec: {<<: *spec, nodeSelector: {matchLabels: {pool: a}}}}]
  faults: [invalid-ingress/binding]
- name: QUIC through the nodes
  service: {<<: *nlb, ports: [{port: 443, targetPort: 8080, protocol: UDP}]}
  on_service: {NLB/quic-enabled-ports: "443", NLB/healthcheck-port: "8080"}
  faults: [invalid-annotation/malformed]
- name: an NLB's action that is not JSON
  service: *nlb
  on_service: {NLB/actions.TCP-80: "{type: forward}"}
  faults: [invalid-annotation/malformed]
  has_only_advice: true
