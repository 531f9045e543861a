apiVersion: v2
name: probelens
description: Shows why a load balancer calls a pod unhealthy while Kubernetes calls it Ready
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [gke, ingress, health-check, prometheus]
