# The format is described in cases.rs.
- name: LoadBalancer
  flags: [--provider=gke]
  service: {type: LoadBalancer, ports: [{port: 80, targetPort: 8080, appProtocol: http}]}
  says: [HTTP /healthz on port 10256]
- name: LoadBalancer behind a policy
  on_service: {networking.gke.io/load-balancer-type: Internal}
  service: {type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.0/24]}
  also: [{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}]
  faults: [network-policy-blocks]
  says: [192.0.2.0/24]
- name: LoadBalancer aimed at a port that the pods lack
  flags: [--provider=gke]
  service: {type: LoadBalancer, ports: [{port: 80, targetPort: http}]}
  faults: [wrong-check-port/target-port]
- name: LoadBalancer with the same number for UDP first
  flags: [--provider=gke]
  service: {type: LoadBalancer, ports: [{name: quic, port: 80, protocol: UDP, targetPort: quic}, {name: web, port: 80, targetPort: 8080}]}
- name: standalone NEG
  on_service: {cloud.google.com/neg: '{"exposed_ports":{"80":{}}}'}
  exit: 3
  says: ["default/web:80"]
- name: a NEG for the targetPort
  on_service: {cloud.google.com/neg: '{"exposed_ports":{"8080":{}}}'}
  faults: [invalid-annotation/malformed]
- name: a named NEG beside an Ingress's
  on_service: {cloud.google.com/neg: '{"ingress":true,"exposed_ports":{"80":{"name":"web"}}}'}
  faults: [invalid-annotation/malformed]
- name: a NEG that nothing checks
  on_service: {cloud.google.com/neg: '{"exposed_ports":{"80":{}}}'}
  also: [{apiVersion: v1, kind: Event, metadata: {name: e}, type: Normal, reason: LoadBalancerNegWithoutHealthCheck, involvedObject: {kind: Pod, name: web-6c9d7f5b48-x2lqp}}]
  faults: [no-health-check]
  has_only_advice: true
- name: the same event for another workload's pod
  on_service: {cloud.google.com/neg: '{"exposed_ports":{"80":{}}}'}
  also: [{apiVersion: v1, kind: Event, metadata: {name: e}, type: Normal, reason: LoadBalancerNegWithoutHealthCheck, involvedObject: {kind: Pod, name: web-admin-6c9d7f5b48-x2lqp}}]
  exit: 3
- name: a NEG's name in place of its mapping
  on_service: {cloud.google.com/neg: '{"exposed_ports":{"80":"web-neg"}}'}
  faults: [invalid-annotation/malformed]
