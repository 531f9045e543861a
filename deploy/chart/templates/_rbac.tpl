{{/* A ServiceAccount with `name` and `labels` in `namespace`, and the `rules` that it is granted, if any. */}}
{{- define "probelens.account" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .name }}
  namespace: {{ .namespace | quote }}
  labels:
    {{- .labels | nindent 4 }}
{{- if .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .name }}
  labels:
    {{- .labels | nindent 4 }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .name }}
  labels:
    {{- .labels | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .name }}
    namespace: {{ .namespace | quote }}
{{- end }}
{{- end -}}

{{- define "probelens.eventRights" -}}
{{- if .events }}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}
{{- end -}}

{{- define "probelens.agentRights" -}}
{{- if .watchPods }}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
{{- include "probelens.eventRights" . }}
{{- end }}
{{- end -}}

{{/* RBAC accepts a rule for a resource type that the cluster does not have. */}}
{{- define "probelens.watchRights" -}}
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
{{- include "probelens.eventRights" . }}
{{- end -}}
