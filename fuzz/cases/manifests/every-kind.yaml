kind: List
apiVersion: v1
items:
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: web}
  spec:
    template:
      metadata: {labels: &labels {app: web}}
      spec:
        containers:
        - name: app
          ports: [{name: https, containerPort: 8443}]
          readinessProbe: {httpGet: {path: /ready, port: https, scheme: HTTPS, httpHeaders: [{name: X, value: y}]}, periodSeconds: 5}
- apiVersion: v1
  kind: Service
  metadata:
    name: web
    annotations:
      cloud.google.com/backend-config: '{"ports": {"443": "check"}}'
      cloud.google.com/app-protocols: '{"web": "HTTP2"}'
      probelens.io/ignore: shared-selector
  spec: {type: NodePort, externalTrafficPolicy: Local, selector: *labels, ports: [{name: web, port: 443, nodePort: 30001, targetPort: https}]}
- apiVersion: cloud.google.com/v1
  kind: BackendConfig
  metadata: {name: check}
  spec: {healthCheck: {type: HTTP, port: 443, requestPath: /, timeoutSec: 30, checkIntervalSec: 5}}
- apiVersion: extensions/v1beta1
  kind: Ingress
  metadata:
    name: front
    annotations: {ingress.kubernetes.io/backends: '{"k8s-be-30001--0123456789abcdef": "UNHEALTHY"}'}
  spec: {backend: {serviceName: web, servicePort: web}}
- apiVersion: gateway.networking.k8s.io/v1
  kind: Gateway
  metadata: {name: edge}
  spec: {gatewayClassName: gke-l7-rilb}
- apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  metadata: {name: web}
  spec: {parentRefs: [{name: edge}], rules: [{backendRefs: [{name: web, port: 443}]}]}
- apiVersion: networking.gke.io/v1
  kind: HealthCheckPolicy
  metadata: {name: web}
  spec: {targetRef: {kind: Service, name: web}, default: {config: {type: HTTP, httpHealthCheck: {requestPath: /up}}}}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: inside}
  spec: {podSelector: {}, ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}], ports: [{port: 1, endPort: 9}]}]}
