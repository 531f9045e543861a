# Only watch, which needs no privilege. Use this or ../base, which adds the node agents.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rendered.yaml
