# Gives the agent and watch the OTEL_* variables of your ConfigMap `probelens-otlp`, and of a
# Secret of that name if there is one.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target:
      kind: DaemonSet|Deployment
      name: probelens|probelens-watch
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/envFrom
        value:
          - configMapRef: {name: probelens-otlp}
          - secretRef: {name: probelens-otlp, optional: true}
