# One workload of each kind, in the layouts that people and tools write. All meet `restricted`.
apiVersion: v1
kind: ServiceAccount
metadata: {name: web}
automountServiceAccountToken: false
---
# Source: shop/templates/web.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2  # one for each zone
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      creationTimestamp: null
      labels:
        app: shop
    spec:
      serviceAccountName: web
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 101
        seccompProfile: {type: RuntimeDefault}
      initContainers:
      - name: migrate
        image: example.com/web:1
        securityContext: &locked
          allowPrivilegeEscalation: false
          capabilities: {drop: [ALL]}
        command:
        - sh
        - -c
        - |
          # Not a comment.
          migrate --all
      containers:
      # The app itself.
      - name: app
        image: example.com/web:1
        securityContext: *locked
        ports:
        - name: http  # the Service knows this name
          containerPort: 8080
        readinessProbe:
          httpGet:
            path: /ready
            port: http
          periodSeconds: 5
        livenessProbe:
          tcpSocket: {port: http}
        lifecycle:
          preStop:
            httpGet: {path: /drain, port: "http"}
        volumeMounts:
        - {name: logs, mountPath: /var/log/nginx}

      volumes:
      - name: logs
        emptyDir: {}
      # The end of the pod.
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: shop}
  ports: [{port: 80, targetPort: http}]
---
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: web}
    spec:
      serviceName: web
      selector: {matchLabels: {app: shop}}
      template:
        metadata: {labels: {app: shop}}
        spec:
          volumes: []
          initContainers:
          containers:
            - &app
              name: app
              image: example.com/web:1
              ports: [{name: http, containerPort: 80}]
              securityContext: &restricted
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: {name: edge}
    spec:
      selector: {matchLabels: {app: shop}}
      template:
        metadata: {labels: {app: shop}}
        spec:
          containers:
            - *app
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata: {name: set}
    spec:
      selector: {matchLabels: {app: shop}}
      template: {metadata: {labels: {app: shop}}, spec: {containers: [*app]}}
  - apiVersion: v1
    kind: ReplicationController
    metadata: {name: old}
    spec:
      selector: {app: shop}
      template:
        metadata: {labels: {app: shop}}
        spec:
          containers:
            - <<: *app
              name: old
  - apiVersion: v1
    kind: Pod
    metadata: {name: single, labels: {app: shop}}
    spec:
      containers: [*app]
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: once}
    spec:
      template:
        spec:
          restartPolicy: Never
          containers: [{name: job, image: example.com/job:1, securityContext: *restricted}]
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: nightly}
    spec:
      schedule: "0 3 * * *"
      jobTemplate:
        spec:
          template:
            spec:
              restartPolicy: OnFailure
              containers: [{name: job, image: example.com/job:1, securityContext: *restricted}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "untouched"}   # with its odd   spacing
data:
  mode: '0644'
