# The HealthCheckPolicy's own constraints, and pools. The format is described in cases.rs.
- name: a host with a port
  gateway: &class gke-l7-global-external-managed
  policy: {type: HTTP, httpHealthCheck: {requestPath: /ready, host: "Shop.example.com:80"}}
  faults: [invalid-health-check]
- name: a path with a space
  gateway: *class
  policy: {type: HTTP, httpHealthCheck: {requestPath: /is ready}}
  faults: [invalid-health-check]
  has_only_advice: true
- name: the second version of the PROXY protocol
  gateway: *class
  policy: {type: HTTP, httpHealthCheck: {requestPath: /ready, proxyHeader: PROXY_V2}}
  faults: [invalid-health-check]
- name: a named port with no name
  gateway: *class
  policy: {type: HTTP, httpHealthCheck: {requestPath: /ready, portSpecification: USE_NAMED_PORT}}
  faults: [invalid-health-check]
- name: a port's name beside the serving port
  gateway: *class
  policy: {type: HTTP, httpHealthCheck: {requestPath: /ready, portSpecification: USE_SERVING_PORT, portName: web}}
  faults: [invalid-health-check]
- name: a regional load balancer's proxies are shut out
  gateway: gke-l7-rilb
  policy: &right {type: HTTP, httpHealthCheck: {requestPath: /ready}}
  also: &only_google
  - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: google}, spec: {podSelector: {}, ingress: [{from: [{ipBlock: {cidr: 35.191.0.0/16}}, {ipBlock: {cidr: 130.211.0.0/22}}]}]}}
  faults: [network-policy-blocks]
  says: [proxy-only subnet]
- name: a global one has no such proxies
  gateway: *class
  policy: *right
  also: *only_google
- name: a pool is checked on its root
  gateway: gke-l7-rilb
  route: &to_pool {spec: {rules: [{backendRefs: [{group: inference.networking.k8s.io, kind: InferencePool, name: web}]}]}}
  also: [{apiVersion: inference.networking.k8s.io/v1, kind: InferencePool, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}}, targetPorts: [{number: 8080}]}}]
  policy: *right
  faults: [gateway-default-check]
  says: ["default/InferencePool/web:8080", "kind: InferencePool"]
- name: a pool that is not there
  flags: [--strict]
  gateway: gke-l7-rilb
  route: *to_pool
  faults: [missing-service]
  has_only_advice: true
  says: [names the InferencePool default/web]
