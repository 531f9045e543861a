# The format is described in cases.rs.
- name: ALB that is right
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /ready}
  says: [HTTP /ready on port 8080]
- name: ALB with wider codes and more time
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /ready, ALB/success-codes: "200,300-399", ALB/healthcheck-timeout-seconds: "10"}
- name: ALB on its default path
  class: alb
  on_ingress: {ALB/target-type: ip}
  faults: [path-mismatch/default-check]
  says: [set this in Ingress default/web, AWS sends traffic to all of them]
- name: the Service's annotation wins, and gets the fix
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /ready}
  on_service: {ALB/healthcheck-path: /b}
  faults: [path-mismatch]
  says: [set this in Service default/web]
- name: an Ingress with two Services is left alone
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /other}
  ingress: {defaultBackend: {service: {name: other, port: {number: 80}}}}
  faults: [path-mismatch]
  says: [set this in Service default/web]
- name: two Ingresses check one Service differently
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /ready}
  also:
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: inner, annotations: {ALB/target-type: ip}}
    spec: {ingressClassName: alb, defaultBackend: {service: {name: web, port: {name: web}}}}
  faults: [path-mismatch/default-check]
  says: ["default/web:80 (inner)", set this in Ingress default/inner]
- name: two ports need different checks
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /ready}
  ingress: {defaultBackend: {service: {name: web, port: {number: 81}}}}
  service: {ports: [{name: web, port: 80, targetPort: 8080}, {name: api, port: 81, targetPort: 9000}]}
  pod:
    containers:
    - {name: app, image: web, ports: [{containerPort: 8080}], readinessProbe: {httpGet: {path: /ready, port: 8080}}}
    - {name: api, image: api, ports: [{containerPort: 9000}], readinessProbe: {httpGet: {path: /up, port: 9000}}}
  faults: [path-mismatch]
  has_only_advice: true
  says: [a separate Service]
- name: an action forwards to the Service
  class: alb
  on_ingress:
    ALB/target-type: ip
    ALB/actions.split: '{"type":"forward","forwardConfig":{"targetGroups":[{"serviceName":"web","servicePort":"80"}]}}'
  ingress: {rules: null, defaultBackend: {service: {name: split, port: {name: use-annotation}}}}
  faults: [path-mismatch/default-check]
- name: instance targets on a ClusterIP
  class: ""
  on_ingress: {kubernetes.io/ingress.class: alb}
  faults: [wrong-service-type]
  says: [TargetGroup port is empty]
- name: Auto Mode has ip targets
  class: auto
  on_ingress: {ALB/healthcheck-path: /ready}
  also: [{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: auto}, spec: {controller: eks.amazonaws.com/alb}}]
- name: the class's parameters beat the annotation
  class: public
  on_ingress: {ALB/healthcheck-path: /ready, ALB/target-type: ip}
  also:
  - {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: public}, spec: {controller: ingress.k8s.aws/alb, parameters: {apiGroup: elbv2.k8s.aws, kind: IngressClassParams, name: nodes}}}
  - {apiVersion: elbv2.k8s.aws/v1beta1, kind: IngressClassParams, metadata: {name: nodes}, spec: {targetType: instance}}
  faults: [wrong-service-type]
  says: [NodePort]
- name: a pod's port for instance targets
  class: alb
  on_ingress: {ALB/healthcheck-path: /ready, ALB/healthcheck-port: "8080"}
  service: {type: NodePort}
  faults: [wrong-check-port]
- name: a health port by its name in the Service
  class: alb
  on_ingress: {ALB/healthcheck-path: /ready, ALB/healthcheck-port: admin}
  service: {type: NodePort, ports: [{name: web, port: 80, targetPort: 8080}, {name: admin, port: 81, targetPort: 9000}]}
  container: {readinessProbe: {httpGet: {path: /ready, port: 9000}}}
  says: [HTTP /ready on port 9000]
- name: a health port that nodes cannot reach
  class: alb
  service: {type: NodePort}
  container: {readinessProbe: {httpGet: {path: /ready, port: 9000}}}
  faults: [path-mismatch/default-check]
  says: ['target-type: ip', 'healthcheck-port: "9000"']
- name: a port whose targetPort is a name
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /ready, ALB/healthcheck-port: admin}
  service: {ports: [{name: web, port: 80, targetPort: 8080}, {name: admin, port: 81, targetPort: metrics}]}
  container: {ports: [{containerPort: 8080}, {name: metrics, containerPort: 9090}], readinessProbe: {httpGet: {path: /ready, port: 9090}}}
  faults: [wrong-check-port]
  says: [cannot use named healthCheckPort, 'healthcheck-port: "9090"']
- name: a container's port name
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /ready, ALB/healthcheck-port: http}
  container: {ports: [{name: http, containerPort: 8080}]}
  faults: [invalid-annotation/malformed]
- name: gRPC's health service gives 0
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/certificate-arn: arn, ALB/backend-protocol-version: GRPC, ALB/healthcheck-path: /grpc.health.v1.Health/Check}
  container: {readinessProbe: {grpc: {port: 8080}}}
  faults: [status-mismatch/grpc]
- name: gRPC's default check
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/certificate-arn: arn, ALB/backend-protocol-version: GRPC}
  container: {readinessProbe: {grpc: {port: 8080}}}
- name: gRPC over HTTP/1.1
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/certificate-arn: arn}
  container: {readinessProbe: {grpc: {port: 8080}}}
  faults: [protocol-mismatch/grpc]
- name: a pod that speaks TLS
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /ready}
  container: {readinessProbe: {httpGet: {path: /ready, port: 8080, scheme: HTTPS}}}
  faults: [protocol-mismatch]
  says: ['backend-protocol: HTTPS']
- name: an interval as short as the timeout
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /ready, ALB/healthcheck-interval-seconds: "5"}
  faults: [timeout-exceeds-interval]
- name: values that the controller refuses
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: ready, ALB/backend-protocol: http, ALB/success-codes: 2xx, ALB/healthy-threshold-count: "1"}
  faults: [invalid-annotation/malformed, invalid-annotation/malformed, invalid-annotation/malformed, invalid-annotation/malformed]
- name: a number without quotes
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /ready, ALB/healthcheck-port: 8080}
  faults: [invalid-annotation/malformed]
- name: a misspelt key
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/health-check-path: /ready}
  faults: [invalid-annotation/ignored, path-mismatch/default-check]
- name: an NLB's key behind an ALB
  class: alb
  on_ingress: {ALB/target-type: ip}
  on_service: {NLB/healthcheck-path: /ready}
  faults: [invalid-annotation/misplaced, path-mismatch/default-check]
- name: a policy that admits no address
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /ready}
  also: [{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}}}]
  faults: [network-policy-blocks]
- name: a closed readiness gate
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/healthcheck-path: /ready}
  also:
  - apiVersion: v1
    kind: Pod
    metadata: {name: web-1, labels: {app: web}}
    spec: {containers: [{name: app, image: web, ports: [{containerPort: 8080}], readinessProbe: {httpGet: {path: /ready, port: 8080}}}]}
    status:
      conditions:
      - {type: ContainersReady, status: "True"}
      - {type: target-health.elbv2.k8s.aws/k8s-default-web-0123456789, status: "False", reason: Target.ResponseCodeMismatch, message: "Health checks failed with these codes: [400]"}
  faults: [lb-failing/readiness-gate]
  has_only_advice: true
  says: ["[400]", the rollout waits]

- name: NLB that only connects
  service: {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb}
  says: [TCP on port 8080]
- name: NLB whose nodes get no nodePort
  service: {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb, allocateLoadBalancerNodePorts: false}
  faults: [wrong-service-type]
  says: [allocateLoadBalancerNodePorts is false]
- name: NLB whose pods need no nodePort
  on_service: {NLB/nlb-target-type: ip}
  service: {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb, allocateLoadBalancerNodePorts: false}
- name: NLB with a path and no protocol
  on_service: {NLB/type: external, NLB/nlb-target-type: ip, NLB/healthcheck-path: /ready}
  service: {type: LoadBalancer}
  faults: [invalid-annotation/ignored]
- name: NLB over HTTP on its default path
  on_service: {NLB/type: nlb-ip, NLB/healthcheck-protocol: http}
  service: {type: LoadBalancer}
  faults: [path-mismatch/default-check]
  says: [200 to 399]
- name: NLB with one path for two ports
  on_service: {NLB/type: nlb-ip, NLB/healthcheck-protocol: http}
  service: {type: LoadBalancer, ports: [{name: web, port: 80, targetPort: 8080}, {name: db, port: 5432}]}
  faults: [path-mismatch/default-check, path-mismatch/default-check]
- name: NLB that asks kube-proxy
  service: {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb, externalTrafficPolicy: Local}
  says: [HTTP /healthz]
- name: NLB that only connects to kube-proxy
  on_service: {NLB/healthcheck-protocol: tcp}
  service: {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb, externalTrafficPolicy: Local}
  faults: [local-traffic-policy]
- name: NLB that sends a PROXY header to a health port
  on_service: {NLB/type: nlb-ip, NLB/proxy-protocol: "*", NLB/healthcheck-protocol: HTTP, NLB/healthcheck-path: /ready, NLB/healthcheck-port: "10254"}
  service: {type: LoadBalancer}
  container: {readinessProbe: {httpGet: {path: /ready, port: 10254}}}
  faults: [protocol-mismatch/proxy-protocol]
- name: NLB with a short interval
  on_service: {NLB/type: nlb-ip, NLB/healthcheck-interval: "5"}
  service: {type: LoadBalancer}
  faults: [timeout-exceeds-interval]
- name: an ALB's key behind an NLB
  on_service: {NLB/type: nlb-ip, ALB/healthcheck-path: /ready}
  service: {type: LoadBalancer}
  faults: [invalid-annotation/misplaced]
