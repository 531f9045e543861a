# What stops a whole ALB. The format is described in cases.rs.
- name: an action that nothing names is not read
  class: alb
  on_ingress:
    <<: &right {ALB/target-type: ip, ALB/healthcheck-path: /ready}
    ALB/actions.old: '{"type":"forward","forwardConfig":{"targetGroups":[{"serviceName":"gone","servicePort":80}]}}'
    ALB/actions.older: '{'
  flags: [--strict]
- name: an action that is not JSON
  class: alb
  on_ingress: {<<: *right, ALB/actions.moved: '{type: redirect}'}
  ingress: &moved {defaultBackend: {service: {name: moved, port: {name: use-annotation}}}}
  faults: [invalid-annotation/malformed]
  has_only_advice: true
  says: [actions.moved is not JSON]
- name: a redirect in the capitals of older guides
  class: alb
  on_ingress: {<<: *right, ALB/actions.moved: '{"Type":"redirect","RedirectConfig":{"Host":"example.com","StatusCode":"HTTP_301"}}'}
  ingress: *moved
- name: a redirect with no status
  class: alb
  on_ingress: {<<: *right, ALB/actions.moved: '{"type":"redirect","redirectConfig":{"host":"example.com"}}'}
  ingress: *moved
  faults: [invalid-annotation/malformed]
  has_only_advice: true
- name: two target groups with no weights
  class: alb
  on_ingress: {<<: *right, ALB/actions.moved: '{"type":"forward","forwardConfig":{"targetGroups":[{"serviceName":"web","servicePort":80},{"targetGroupARN":"arn"}]}}'}
  ingress: *moved
  faults: [invalid-annotation/malformed]
  has_only_advice: true
  says: [weight]
- name: an action with no annotation
  class: alb
  on_ingress: *right
  ingress: *moved
  faults: [invalid-ingress/no-such-action]
  has_only_advice: true
- name: a condition without its settings
  class: alb
  on_ingress: {<<: *right, ALB/conditions.web: '[{"field":"http-header"}]'}
  faults: [invalid-annotation/malformed]
  has_only_advice: true
  says: [httpHeaderConfig]
- name: a condition that is right
  class: alb
  on_ingress: {<<: *right, ALB/conditions.web: '[{"field":"source-ip","sourceIpConfig":{"values":["10.0.0.0/8"]}}]'}
- name: a scheme in capitals
  class: alb
  on_ingress: {<<: *right, ALB/scheme: Internal}
  faults: [invalid-annotation/malformed]
- name: a group's name with an underscore
  class: alb
  on_ingress: {<<: *right, ALB/group.name: my_shop}
  faults: [invalid-annotation/malformed]
- name: a listener of an unknown protocol
  class: alb
  on_ingress: {<<: *right, ALB/listen-ports: '[{"TCP":80}]'}
  faults: [invalid-annotation/malformed]
  has_only_advice: true
- name: a wildcard in a Prefix path
  class: alb
  on_ingress: *right
  ingress: {rules: [{http: {paths: [{path: /*, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}}]}
  faults: [invalid-ingress/wildcard-path]
- name: a redirect to a listener that is not there
  class: alb
  on_ingress: {<<: *right, ALB/ssl-redirect: "443"}
  faults: [invalid-ingress/listener]
  has_only_advice: true
- name: another member may have that listener
  class: alb
  on_ingress: {<<: *right, ALB/ssl-redirect: "443", ALB/group.name: shop}
  says: [an unseen Ingress of the group shop]
- name: HTTPS with no certificate and no host
  class: alb
  on_ingress: {<<: *right, ALB/listen-ports: '[{"HTTPS":443}]'}
  faults: [invalid-ingress/listener]
  has_only_advice: true
- name: gRPC behind HTTP
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/backend-protocol-version: GRPC}
  container: &grpc {readinessProbe: {grpc: {port: 8080}}}
  faults: [invalid-ingress/listener]
  has_only_advice: true
- name: gRPC beside a listener that only redirects
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/backend-protocol-version: GRPC, ALB/certificate-arn: arn, ALB/listen-ports: '[{"HTTP":80},{"HTTPS":443}]', ALB/ssl-redirect: "443"}
  container: *grpc
- name: gRPC over TLS to a plain port
  class: alb
  on_ingress: {ALB/target-type: ip, ALB/backend-protocol-version: GRPC, ALB/certificate-arn: arn, ALB/backend-protocol: HTTPS}
  container: *grpc
  faults: [protocol-mismatch/grpc]
- name: IPv6 behind IPv4
  class: alb
  on_ingress: *right
  service: {ipFamilies: [IPv6]}
  faults: [wrong-service-type/ipv6]
- name: members that agree
  class: alb
  on_ingress: &member {<<: *right, ALB/group.name: shop, ALB/scheme: internal, ALB/subnets: "a,b"}
  on_other_ingress: {<<: *member, ALB/subnets: "b, a"}
- name: members with two schemes
  class: alb
  on_ingress: *member
  on_other_ingress: {<<: *member, ALB/scheme: internet-facing}
  faults: [invalid-ingress/group, invalid-ingress/stopped]
  has_only_advice: true
  says: [disagree on scheme]
- name: members with two idle timeouts
  class: alb
  on_ingress: {<<: *member, ALB/load-balancer-attributes: idle_timeout.timeout_seconds=60}
  on_other_ingress: {<<: *member, ALB/load-balancer-attributes: idle_timeout.timeout_seconds=600}
  faults: [invalid-ingress/group, invalid-ingress/stopped]
  has_only_advice: true
- name: two default backends
  class: alb
  on_ingress: *member
  ingress: {defaultBackend: {service: {name: web, port: {number: 80}}}}
  on_other_ingress: *member
  faults: [invalid-ingress/group, invalid-ingress/stopped]
  has_only_advice: true
  says: [default backend of port 80]
- name: two default backends on different listeners
  class: alb
  on_ingress: *member
  ingress: {defaultBackend: {service: {name: web, port: {number: 80}}}}
  on_other_ingress: {<<: *member, ALB/listen-ports: '[{"HTTP":8080}]'}
- name: one member's mistake stops the other
  class: alb
  on_ingress: *member
  on_other_ingress: {<<: *member, ALB/healthy-threshold-count: "1"}
  faults: [invalid-annotation/malformed, invalid-ingress/stopped]
  says: [a mistake in Ingress default/blog stops the ALB]
- name: Auto Mode reads no class annotation
  class: ""
  on_ingress: {kubernetes.io/ingress.class: alb, ALB/healthcheck-path: /ready}
  also: [{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: auto}, spec: {controller: eks.amazonaws.com/alb}}]
  faults: [ignored-ingress]
- name: a class whose parameters have no group
  class: public
  on_ingress: *right
  also:
  - {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: public}, spec: {controller: ingress.k8s.aws/alb, parameters: {kind: IngressClassParams, name: public}}}
  faults: [ignored-ingress]
- name: security groups of the user's own
  class: alb
  on_ingress: {<<: *right, ALB/security-groups: sg-1}
  says: ["info[firewall-blocks]"]
- name: a binding cannot open the targets' groups
  class: alb
  on_ingress: *right
  also:
  - &binding
    apiVersion: elbv2.k8s.aws/v1beta1
    kind: TargetGroupBinding
    metadata: {name: k8s-default-web-1, labels: {ingress.k8s.aws/stack-name: web}}
    spec: {serviceRef: {name: web, port: 80}, targetGroupARN: "arn:aws:elasticloadbalancing:eu-west-1:1:targetgroup/k8s-default-web-1/2"}
  - {apiVersion: v1, kind: Event, metadata: {name: one}, type: Warning, reason: FailedNetworkReconcile, message: two groups have the tag, involvedObject: {kind: TargetGroupBinding, name: k8s-default-web-1}}
  faults: [firewall-blocks/security-group]
  has_only_advice: true
  says: [two groups have the tag, describe-target-health --region=eu-west-1, "--target-group-arn=arn:aws:elasticloadbalancing:eu-west-1:1:targetgroup/k8s-default-web-1/2"]
- name: a timeout at the gate is the network, although the path is wrong too
  class: alb
  on_ingress: {ALB/target-type: ip}
  also:
  - *binding
  - apiVersion: v1
    kind: Pod
    metadata: {name: web-1, labels: {app: web}}
    spec:
      readinessGates: [{conditionType: target-health.elbv2.k8s.aws/k8s-default-web-1}]
      containers: [{name: app, image: web, ports: [{containerPort: 8080}], readinessProbe: {httpGet: {path: /ready, port: 8080}}}]
    status:
      phase: Running
      podIP: 10.0.3.7
      podIPs: [{ip: 10.0.3.7}]
      conditions:
      - {type: ContainersReady, status: "True"}
      - {type: target-health.elbv2.k8s.aws/k8s-default-web-1, status: "False", reason: Target.Timeout}
  faults: [firewall-blocks/security-group, path-mismatch/default-check]
  has_only_advice: true
  says: [answers the kubelet, Values=10.0.3.7]
- name: an Ingress whose group cannot be loaded
  class: alb
  on_ingress: *right
  also: [{apiVersion: v1, kind: Event, metadata: {name: one}, type: Warning, reason: FailedLoadGroupID, message: invalid ingress class, involvedObject: {kind: Ingress, name: web}}]
  exit: 3
