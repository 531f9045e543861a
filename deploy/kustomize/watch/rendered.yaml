# Made from the chart by deploy/generate. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: probelens-watch
  namespace: "probelens"
  labels:
    app.kubernetes.io/name: probelens-watch
    app.kubernetes.io/instance: "probelens"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: probelens-watch
  labels:
    app.kubernetes.io/name: probelens-watch
    app.kubernetes.io/instance: "probelens"
rules:
  - apiGroups: [""]
    resources: [events, namespaces, pods, services]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses, ingresses, networkpolicies]
    verbs: [list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses, gateways, grpcroutes, httproutes, referencegrants, tcproutes, tlsroutes, udproutes]
    verbs: [list, watch]
  - apiGroups: [cloud.google.com]
    resources: [backendconfigs]
    verbs: [list, watch]
  - apiGroups: [networking.gke.io]
    resources: [frontendconfigs, gcpbackendpolicies, healthcheckpolicies]
    verbs: [list, watch]
  - apiGroups: [inference.networking.k8s.io]
    resources: [inferencepools]
    verbs: [list, watch]
  - apiGroups: [gateway.k8s.aws]
    resources: [loadbalancerconfigurations, targetgroupconfigurations]
    verbs: [list, watch]
  - apiGroups: [eks.amazonaws.com, elbv2.k8s.aws]
    resources: [ingressclassparams, targetgroupbindings]
    verbs: [list, watch]
  - apiGroups: [security.istio.io]
    resources: [authorizationpolicies, peerauthentications]
    verbs: [list, watch]
  - apiGroups: [policy.linkerd.io]
    resources: [servers]
    verbs: [list, watch]
  - apiGroups: [cilium.io]
    resources: [ciliumclusterwidenetworkpolicies, ciliumnetworkpolicies]
    verbs: [list, watch]
  # One node tells which cloud this is.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: probelens-watch
  labels:
    app.kubernetes.io/name: probelens-watch
    app.kubernetes.io/instance: "probelens"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: probelens-watch
subjects:
  - kind: ServiceAccount
    name: probelens-watch
    namespace: "probelens"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: probelens-watch
  namespace: "probelens"
  labels:
    app.kubernetes.io/name: probelens-watch
    app.kubernetes.io/instance: "probelens"
spec:
  # A second one would repeat every probe and Event.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: probelens-watch
      app.kubernetes.io/instance: "probelens"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: probelens-watch
        app.kubernetes.io/instance: "probelens"
    spec:
      serviceAccountName: probelens-watch
      # A Service's variables could be taken for PROBELENS_* settings.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: probelens
          image: "probelens:0.1.0"
          args:
            - watch
          env:
            - name: "MALLOC_ARENA_MAX"
              value: "1"
          ports:
            - name: probelens
              containerPort: 19400
          # An agent listens once it has read back the end of every log.
          startupProbe:
            httpGet:
              path: /healthz
              port: probelens
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /healthz
              port: probelens
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 64Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      nodeSelector:
        kubernetes.io/os: linux
