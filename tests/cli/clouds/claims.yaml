# The format is described in cases.rs.
- name: a bare Service
  service: {type: LoadBalancer}
  exit: 3
  says: [Service default/web was seen and not judged, --provider]
- name: a Service with the annotations of two clouds
  on_service: {PROBE/request-path: /ready, networking.gke.io/load-balancer-type: Internal}
  service: {type: LoadBalancer}
  exit: 3
- name: on AWS, a bare Service is the older provider's
  flags: [--provider=aws]
  service: {type: LoadBalancer}
  check: {protocol: TCP, interval_seconds: 10, timeout_seconds: 5}
- name: Application Gateway's annotations and no class
  class: ""
  on_ingress: {AGIC/health-probe-path: /ready}
  exit: 3
  says: ["ingressClassName: azure-application-gateway"]
- name: a multi-cluster Gateway
  gateway: gke-l7-rilb-mc
  exit: 3
  says: [must be a ServiceImport]
- name: a class for which GKE makes only NEGs
  service: {type: LoadBalancer, loadBalancerClass: networking.gke.io/standalone-passthrough-lb-neg}
  exit: 3
- name: a route's other backends are named
  gateway: gke-l7-rilb
  policy: {type: HTTP, httpHealthCheck: {requestPath: /ready}}
  route: {spec: {rules: [{backendRefs: [{name: web, port: 80}, {group: net.gke.io, kind: ServiceImport, name: far, port: 80}]}]}}
  says: [leads to ServiceImport far]
- name: a pool behind AWS is named
  gateway: gateway.k8s.aws/alb
  route: {spec: {rules: [{backendRefs: [{group: inference.networking.k8s.io, kind: InferencePool, name: models}]}]}}
  exit: 3
  says: [leads to InferencePool models]
- name: a Service with no selector
  class: ""
  service: {selector: null, type: NodePort}
  says: [has no selector, here that of Deployment web]
- name: a node tells the cloud
  service: {type: LoadBalancer, ports: [{port: 80, targetPort: 8080, appProtocol: http}]}
  also: [{apiVersion: v1, kind: Node, metadata: {name: one}, spec: {providerID: "azure:///subscriptions/1"}}]
  faults: [path-mismatch/app-protocol]
- name: on Azure, an Ingress with no class is not GKE's
  flags: [--provider=azure]
  class: ""
  exit: 3
  says: [it has no class]
- name: a default class takes an Ingress with none
  class: ""
  also:
  - apiVersion: networking.k8s.io/v1
    kind: IngressClass
    metadata: {name: public, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}
    spec: {controller: eks.amazonaws.com/alb}
  faults: [path-mismatch/default-check]
- name: an ALB's annotations and no class
  class: ""
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /ready}
  says: ["info[ignored-ingress]"]
- name: a class named alb of another controller
  class: alb
  also: [{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: alb}, spec: {controller: example.com/alb}}]
  exit: 3
- name: what is not modelled
  also:
  - {apiVersion: networking.gke.io/v1, kind: MultiClusterIngress, metadata: {name: many}, spec: {}}
  - {apiVersion: elbv2.k8s.aws/v1beta1, kind: TargetGroupBinding, metadata: {name: own}, spec: {}}
  - {apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: edge}, spec: {gatewayClassName: azure-alb-external}}
  - {apiVersion: gateway.networking.k8s.io/v1, kind: HTTPRoute, metadata: {name: web}, spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: web, port: 80}]}]}}
  exit: 3
  says: [MultiClusterIngress default/many, TargetGroupBinding default/own, azure-alb-external]
